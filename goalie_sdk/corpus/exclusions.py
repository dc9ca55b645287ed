"""`ExclusionCounts`: the `left_out` of every result."""

from dataclasses import astuple, dataclass

_OUTLIER_ADVICE = (
    "`inspect` names them. If their play is real, add --keep-outliers (in Python, "
    "keep_outliers=True)"
)


@dataclass(frozen=True, slots=True)
class ExclusionCounts:
    """Counts of the data that is not scored, by reason. `+` sums the counts of two parts.

    Attributes:
        unlabelled: Actions with no label and no later `achieved` event.
        in_gaps: Actions in sequences that contain a gap.
        gaps: Ranges of missing events.
        ignored: Actions listed in `Rules.ignore`.
        duplicates: Extra copies of an event.
        skipped: Rows that are not events: empty rows, repeated headers and `skip_when` matches.
        conflicting: Sessions that two recordings or exports describe differently.
        incompatible: Sessions that do not fit the rules of a planning model.
        damaged: Recording files, or blocks of them, that are unreadable or fail their checksum.
        not_candidate: Actions taken while their true goal was not a candidate.
        abandoned: Actions in sequences that end in an `abandoned` event.
        outlier_actions: Actions of players whose labels would dominate the others'.
        outlier_props: Prop names that only one player uses, if that player has many.
    """

    unlabelled: int = 0
    in_gaps: int = 0
    gaps: int = 0
    ignored: int = 0
    duplicates: int = 0
    skipped: int = 0
    conflicting: int = 0
    incompatible: int = 0
    damaged: int = 0
    not_candidate: int = 0
    abandoned: int = 0
    outlier_actions: int = 0
    outlier_props: int = 0

    def __add__(self, other: ExclusionCounts) -> ExclusionCounts:
        return ExclusionCounts(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def format_warnings(self) -> list[str]:
        """Return a warning for each non-zero count that indicates a fault in the source."""
        counts = {
            "session(s) that two sources describe differently": self.conflicting,
            "session(s) that do not fit the model's planning rules": self.incompatible,
            "damaged recording file(s) or block(s)": self.damaged,
            f"action(s) of players with outlying labels. {_OUTLIER_ADVICE}": self.outlier_actions,
            "prop name(s) of a single player, whom `inspect` names": self.outlier_props,
        }
        return [f"Left out {count:,} {reason}." for reason, count in counts.items() if count]

    def format_counts(self) -> str:
        """List the non-zero counts with their reasons; an empty string if all are zero.

        >>> ExclusionCounts(unlabelled=1200, ignored=3).format_counts()
        'actions with no goal after them (1,200), ignored actions (3)'
        """
        counts = {
            "actions with no goal after them": self.unlabelled,
            "actions in sequences with a gap": self.in_gaps,
            "actions whose goal was not a candidate": self.not_candidate,
            "actions toward an abandoned goal": self.abandoned,
            "ignored actions": self.ignored,
            "duplicate events": self.duplicates,
            "rows with no event": self.skipped,
            "conflicting sessions": self.conflicting,
            "sessions that do not fit the planning rules": self.incompatible,
            "damaged recording files or blocks": self.damaged,
            "actions of outlier players": self.outlier_actions,
            "props of outlier players": self.outlier_props,
        }
        return ", ".join(f"{reason} ({count:,})" for reason, count in counts.items() if count)

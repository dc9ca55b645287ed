"""The in-memory state of an open session."""

from msgspec import structs

from goalie_sdk.errors import GoalieError
from goalie_sdk.events import Ack, Candidates, Prediction, Start
from goalie_sdk.pipeline.pipeline import Pipeline
from goalie_sdk.pipeline.pipeline_session import PipelineSession
from goalie_sdk.protocol import IncomingMessage, PredictionWithNullRisk
from goalie_sdk.recording.history import SessionHistory
from goalie_sdk.runtime.intent_publisher import IntentPublisher
from goalie_sdk.runtime.peer import Peer
from goalie_sdk.runtime.sequence_window import SequenceWindow


class LiveSession:
    """An open session.

    Attributes:
        start: The fields of its first `start`, with the reply options of its latest.
        converts_predictions: Whether `convert_prediction` may change a prediction.
        peer: The peer that sent its latest message, and receives its replies.
        owner: The player whose `max_sessions_per_player` it counts against, if any.
        pipeline, pipeline_session: Where its recognizer state is; None while it has none.
        last_candidates: Its latest `candidates` event. A rebuild applies it even if the history
            has lost it.
        is_suspended: Its state is being rebuilt or is in use by a worker thread, so its messages
            are deferred.
        last_active_time: The `time.monotonic()` of its latest message.
    """

    __slots__ = (
        "_deferred_messages", "_incompatible_pipeline", "_woken_peers", "converts_predictions",
        "history", "intents", "is_suspended", "last_active_time", "last_candidates", "owner",
        "peer", "pipeline", "pipeline_session", "start", "window",
    )  # fmt: skip

    def __init__(
        self, start: Start, history: SessionHistory, peer: Peer, woken_peers: set[Peer]
    ) -> None:
        """`resume_processing` adds the peers that it gives input or output to `woken_peers`."""
        self.start, self.history, self.peer, self.owner = start, history, peer, peer.player
        self.window = SequenceWindow(history.next_seq)
        self.intents = IntentPublisher(start.session, is_control=start.arm == "control")
        self.pipeline: Pipeline | None = None
        self.pipeline_session: PipelineSession | None = None
        self.last_candidates: Candidates | None = None
        self.is_suspended = False
        self.last_active_time = 0.0
        self._deferred_messages: list[tuple[Peer, IncomingMessage]] = []
        self._incompatible_pipeline: Pipeline | None = None
        self._woken_peers = woken_peers
        self._apply_reply_options()

    @property
    def has_connected_peer(self) -> bool:
        """Whether its peer, or the sender of a deferred message, can still receive replies."""
        peers = {self.peer, *(peer for peer, _ in self._deferred_messages)}
        return not all(peer.is_disconnected for peer in peers)

    def update_reply_options(self, start: Start) -> None:
        """Adopt the fields of a repeated `start` that select the replies."""
        self.start = structs.replace(
            self.start,
            distribution=start.distribution, details=start.details, snapshot_seq=start.snapshot_seq,
        )  # fmt: skip
        self._apply_reply_options()

    def _apply_reply_options(self) -> None:
        self.intents.snapshot_seq = self.start.snapshot_seq
        self.converts_predictions = self.start.details or self.start.arm == "control"
        if self.pipeline_session:
            self.pipeline_session.set_reply_options(self.start)

    def convert_prediction(self, prediction: Prediction) -> Prediction | Ack:
        """Return the reply that `peer` receives for `prediction`."""
        if self.start.arm == "control":
            return Ack(prediction.session, prediction.seq)
        if prediction.quit_risk is None and self.peer.encodes_replies:
            return PredictionWithNullRisk(*structs.astuple(prediction))
        return prediction

    def suspend_processing(self) -> None:
        """Have the session's messages deferred until `resume_processing`."""
        self.is_suspended = True
        self.window.disable_fast_path()

    def defer_message(self, peer: Peer, message: IncomingMessage) -> None:
        """Buffer a message that arrived while the session is suspended."""
        self._deferred_messages.append((peer, message))
        peer.deferred_count += 1

    def resume_processing(self, *, discard_messages: bool = False) -> None:
        """Return the deferred messages to the front of their peers' inboxes, or discard them."""
        self.is_suspended = False
        self._woken_peers.add(self.peer)
        while self._deferred_messages:
            peer, message = self._deferred_messages.pop()
            if not discard_messages:
                peer.inbox.appendleft(message)
            peer.deferred_count -= 1
            self._woken_peers.add(peer)

    def can_move_to(self, pipeline: Pipeline) -> bool:
        """Return whether the session's state can be rebuilt in `pipeline`.

        A session with a `world` needs its complete history, and a recognizer that accepts it.
        """
        if self.start.world is None or self.pipeline is None:
            return True
        if self.history.memory_buffers is not None or pipeline is self._incompatible_pipeline:
            return False
        try:
            pipeline.recognizer.get_session_goals(self.start)
        except GoalieError:
            self._incompatible_pipeline = pipeline  # cached: the threaded executor asks per job
            return False
        return True

    def move_to(self, pipeline: Pipeline, pipeline_session: PipelineSession) -> None:
        """Replace the session's recognizer state with `pipeline_session`."""
        self.release_state()
        self.pipeline, self.pipeline_session = pipeline, pipeline_session
        pipeline_session.set_reply_options(self.start)

    def release_state(self) -> None:
        """Free the session's slot in its pipeline, if it has one."""
        if self.pipeline and self.pipeline_session:
            self.pipeline.close_session(self.pipeline_session)
        self.pipeline = self.pipeline_session = None

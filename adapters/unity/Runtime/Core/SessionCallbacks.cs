using System;

namespace GoalieSdk
{
    /// <summary>A session's intent and struggle state as the game knows it. Raises a callback for each change, and none twice.</summary>
    internal sealed class SessionCallbacks
    {
        readonly Action<Exception> logException;
        Delegate predictionHandlers; // the value of OnPrediction that the next field lists
        Delegate[] predictionHandlerList;
        long predictionSeq = -1, intentSeq = -1, struggleSeq = -1;

        /// <param name="logException">Receives an exception that one of the game's callbacks threw.</param>
        public SessionCallbacks(Action<Exception> logException) => this.logException = logException;

        public event Action<Prediction> OnPrediction;

        public event Action<Intent> OnIntent;

        public event Action<Struggle> OnStruggle;

        public string Intent { get; private set; }

        public bool IsStruggling { get; private set; }

        /// <summary>Applies a server's reply, unless it repeats an earlier one. A snapshot always applies.</summary>
        public void HandleReply(Reply reply)
        {
            if (reply.Seq is not long seq) return;
            bool isForced = reply.GetBoolean("forced");
            switch (reply.Type)
            {
                case "prediction" when seq > predictionSeq:
                    RaisePrediction(new Prediction(
                        seq, reply.GetString("goal"), reply.GetNumber("confidence") ?? 0, reply.GetNumberMap("distribution"),
                        reply.GetStrings("likely_goals"), reply.GetNumber("quit_risk")));
                    break;
                case "intent" when seq > intentSeq || isForced:
                    intentSeq = Math.Max(intentSeq, seq);
                    SetIntent(seq, reply.GetString("state") == "committed" ? reply.GetString("goal") : null, isForced);
                    break;
                case "struggle" when seq > struggleSeq:
                    struggleSeq = seq;
                    SetStruggling(seq, reply.GetString("state") == "started");
                    break;
                case "snapshot":
                    intentSeq = struggleSeq = seq;
                    SetIntent(seq, reply.GetString("intent"), isForced);
                    SetStruggling(seq, reply.GetBoolean("struggling"));
                    break;
            }
        }

        /// <summary>Ends the intent and struggle of a removed session, since the server's messages may be lost in a disconnect.</summary>
        public void Reset(long lastAcknowledgedSeq)
        {
            long seq = Math.Max(lastAcknowledgedSeq, Math.Max(intentSeq, struggleSeq) + 1);
            SetIntent(seq, goal: null, isForced: false);
            SetStruggling(seq, isStruggling: false);
        }

        public void RaisePrediction(Prediction prediction)
        {
            predictionSeq = prediction.Seq;
            // The list is cached, so that a prediction allocates nothing.
            if (!ReferenceEquals(predictionHandlers, OnPrediction)) predictionHandlerList = (predictionHandlers = OnPrediction)?.GetInvocationList();
            InvokeHandlers(predictionHandlerList, prediction);
        }

        /// <summary>Commits <paramref name="goal"/>, after releasing any other goal. Null only releases.</summary>
        public void SetIntent(long seq, string goal, bool isForced)
        {
            if (goal == Intent) return;
            if (Intent is string previousGoal)
            {
                Intent = null;
                InvokeHandlers(OnIntent?.GetInvocationList(), new Intent(seq, IntentState.Released, previousGoal, isForced));
            }
            Intent = goal;
            if (goal != null) InvokeHandlers(OnIntent?.GetInvocationList(), new Intent(seq, IntentState.Committed, goal, isForced));
        }

        public void SetStruggling(long seq, bool isStruggling)
        {
            if (isStruggling == IsStruggling) return;
            IsStruggling = isStruggling;
            InvokeHandlers(OnStruggle?.GetInvocationList(), new Struggle(seq, isStruggling ? StruggleState.Started : StruggleState.Ended));
        }

        void InvokeHandlers<T>(Delegate[] handlers, T value)
        {
            if (handlers == null) return;
            foreach (Action<T> handler in handlers)
            {
                try
                {
                    handler(value);
                }
                catch (Exception error)
                {
                    logException(error);
                }
            }
        }
    }
}

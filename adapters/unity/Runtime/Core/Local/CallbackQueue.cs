using System;
using System.Collections.Generic;

namespace GoalieSdk.Local
{
    /// <summary>Holds each event's result until the next update. When it is full, it drops the oldest result.</summary>
    internal sealed class CallbackQueue
    {
        readonly Queue<Result> results = new();
        readonly Action<Severity, string> log;
        readonly int maxCount;
        bool hasLoggedOverflow;

        public CallbackQueue(int maxCount, Action<Severity, string> log) => (this.maxCount, this.log) = (Math.Max(1, maxCount), log);

        public int Count
        {
            get { lock (results) return results.Count; }
        }

        /// <summary>Queues an event's prediction, with the session's current intent and struggle state. A control session has no callbacks.</summary>
        public void Enqueue(LocalSession session, long seq, Prediction? prediction)
        {
            if (session.Handle.Arm == Arm.Control) return;
            lock (results)
            {
                results.Enqueue(new Result { Callbacks = session.Handle.Callbacks, Seq = seq, Prediction = prediction, Intent = session.Intent, IsStruggling = session.IsStruggling });
                if (results.Count <= maxCount) return;
                results.Dequeue();
                if (!hasLoggedOverflow) log(Severity.Warning, $"More than MaxTotalHistory={maxCount} events were logged since the last Update, so callbacks are dropped.");
                hasLoggedOverflow = true;
            }
        }

        /// <summary>Raises the queued callbacks. Those of the events that they log are left for the next call.</summary>
        public void RaiseCallbacks()
        {
            for (int remaining = Count; remaining > 0; remaining--)
            {
                Result result;
                lock (results)
                {
                    if (results.Count == 0) return; // a callback called Update or Close
                    result = results.Dequeue();
                }
                if (result.Prediction is Prediction prediction) result.Callbacks.RaisePrediction(prediction);
                result.Callbacks.SetIntent(result.Seq, result.Intent, isForced: false);
                result.Callbacks.SetStruggling(result.Seq, result.IsStruggling);
            }
        }

        struct Result
        {
            public SessionCallbacks Callbacks;
            public long Seq;
            public Prediction? Prediction;
            public string Intent;
            public bool IsStruggling;
        }
    }
}

namespace GoalieSdk
{
    /// <summary>Durable storage of events, which passes them to a client's sessions as they can be sent.</summary>
    internal interface IEventSource
    {
        /// <summary>Whether it still has events that no server has answered.</summary>
        bool HasPending { get; }

        /// <summary>Called in each update, between receiving and sending.</summary>
        void SupplyEvents();
    }
}

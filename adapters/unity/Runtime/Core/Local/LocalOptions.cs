namespace GoalieSdk
{
    /// <summary>The settings of a <see cref="LocalRuntime"/>. <see cref="ClientOptions.Url"/> is null by default, so nothing is stored or sent.</summary>
    public sealed class LocalOptions : ClientOptions
    {
        public const string DefaultExperiment = "default";

        /// <summary>The fraction of players who are in the control arm and get no callbacks. Null for no experiment.</summary>
        public double? Holdout;

        /// <summary>The experiment's name. Another name selects other control players.</summary>
        public string Experiment = DefaultExperiment;

        /// <summary>With a <see cref="ClientOptions.Url"/>, the directory that keeps events until the server has them. Null keeps them in memory only.</summary>
        public string QueueDirectory;

        /// <summary>The size limit of <see cref="QueueDirectory"/>. The oldest events are evicted first.</summary>
        public long MaxQueueBytes = 16 << 20;

        public LocalOptions() => Url = null;
    }
}

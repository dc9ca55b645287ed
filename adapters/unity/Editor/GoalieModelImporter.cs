using System.IO;
using UnityEditor.AssetImporters;

namespace GoalieSdk.Editor
{
    /// <summary>
    /// Imports a model file as a <see cref="GoalieModel"/>. Unity disables all importers that claim the same
    /// extension, so this one is only an override for <c>.onnx</c>, which <see cref="GoalieModelPostprocessor"/> selects.
    /// </summary>
    [ScriptedImporter(1, null, new[] { "onnx" })]
    public sealed class GoalieModelImporter : ScriptedImporter
    {
        public override void OnImportAsset(AssetImportContext context)
        {
            GoalieModel model = GoalieModel.Create(File.ReadAllBytes(context.assetPath));
            using var runtime = new LocalRuntime(model.Bytes, new LocalOptions { Log = null });
            if (runtime.Error != null) context.LogImportError($"GOALIE: {context.assetPath}: {runtime.Error}");
            context.AddObjectToAsset("model", model);
            context.SetMainObject(model);
        }
    }
}

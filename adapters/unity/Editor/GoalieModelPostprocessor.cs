using System;
using System.IO;
using UnityEditor;

namespace GoalieSdk.Editor
{
    /// <summary>Selects <see cref="GoalieModelImporter"/> for each <c>.onnx</c> file with GOALIE metadata. Other files keep their importer.</summary>
    internal sealed class GoalieModelPostprocessor : AssetPostprocessor
    {
        const long MaxModelBytes = 256 << 20; // larger files belong to other packages, and are not read

        static void OnPostprocessAllAssets(string[] importedPaths, string[] deletedPaths, string[] movedPaths, string[] movedFromPaths)
        {
            foreach (string path in importedPaths)
            {
                if (!path.EndsWith(".onnx", StringComparison.OrdinalIgnoreCase) || AssetDatabase.GetImporterOverride(path) != null) continue;
                if (new FileInfo(path) is { Exists: true, Length: <= MaxModelBytes } && LocalRuntime.HasModelMetadata(File.ReadAllBytes(path)))
                    AssetDatabase.SetImporterOverride<GoalieModelImporter>(path);
            }
        }
    }
}

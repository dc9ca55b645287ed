// Fakes of the parts of Unity's editor API that the importer uses, written from the API's documentation.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using UnityEditor;
using UnityEditor.AssetImporters;

/// <summary>Imports a file in a project where another package is the default importer of every extension.</summary>
static class FakeEditor
{
    public static readonly Dictionary<string, Type> ImporterOverrides = new();

    /// <summary>Returns the main object, or null if no postprocessor selected an override.</summary>
    public static UnityEngine.Object ImportAsset(string path)
    {
        foreach (Type type in typeof(FakeEditor).Assembly.GetTypes().Where(type => type.IsSubclassOf(typeof(AssetPostprocessor))))
        {
            MethodInfo callback = type.GetMethod("OnPostprocessAllAssets", BindingFlags.NonPublic | BindingFlags.Static);
            callback.Invoke(null, new object[] { new[] { path }, new string[0], new string[0], new string[0] });
        }
        if (!ImporterOverrides.TryGetValue(path, out Type importerType)) return null;
        var attribute = importerType.GetCustomAttribute<ScriptedImporterAttribute>();
        Program.Assert(attribute.fileExtensions == null, "the importer claims no extension, so it collides with no other");
        Program.Assert(attribute.overrideFileExtensions.Contains(Path.GetExtension(path).Substring(1).ToLowerInvariant()), "it may override this extension");
        var context = new AssetImportContext { assetPath = path };
        ((ScriptedImporter)Activator.CreateInstance(importerType)).OnImportAsset(context);
        return context.mainObject;
    }
}

namespace UnityEditor
{
    public class AssetPostprocessor { }

    public static class AssetDatabase
    {
        public static Type GetImporterOverride(string path) => FakeEditor.ImporterOverrides.TryGetValue(path, out Type type) ? type : null;
        public static void SetImporterOverride<T>(string path) where T : ScriptedImporter => FakeEditor.ImporterOverrides[path] = typeof(T);
    }
}

namespace UnityEditor.AssetImporters
{
    public abstract class ScriptedImporter
    {
        public abstract void OnImportAsset(AssetImportContext ctx);
    }

    public class ScriptedImporterAttribute : Attribute
    {
        public ScriptedImporterAttribute(int version, string[] exts, string[] overrideExts) => (fileExtensions, overrideFileExtensions) = (exts, overrideExts);

        public string[] fileExtensions { get; }
        public string[] overrideFileExtensions { get; }
    }

    public class AssetImportContext
    {
        readonly List<UnityEngine.Object> objects = new();

        public string assetPath { get; internal set; }
        public UnityEngine.Object mainObject { get; private set; }

        public void AddObjectToAsset(string identifier, UnityEngine.Object obj) => objects.Add(obj);
        public void SetMainObject(UnityEngine.Object obj) => mainObject = objects.Single(added => added == obj);
        public void LogImportError(string msg, UnityEngine.Object obj = null) => FakeEngine.Log.Add(msg);
    }
}

using UnityEngine;

namespace GoalieSdk
{
    /// <summary>A model file as an asset. The package creates one for each <c>.onnx</c> file from <c>goalie train</c> in the project.</summary>
    [PreferBinarySerialization]
    public sealed class GoalieModel : ScriptableObject
    {
        [SerializeField, HideInInspector] byte[] bytes;

        /// <summary>The file's content.</summary>
        public byte[] Bytes => bytes;

        /// <summary>Wraps a model file's content, such as one that the game has downloaded.</summary>
        public static GoalieModel Create(byte[] bytes)
        {
            var model = CreateInstance<GoalieModel>();
            model.bytes = bytes;
            return model;
        }
    }
}

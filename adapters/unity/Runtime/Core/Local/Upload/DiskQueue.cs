using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;

namespace GoalieSdk.Local.Upload
{
    /// <summary>A directory of <see cref="QueueFile"/>s with a size limit, which one process owns at a time. Callers lock this object.</summary>
    internal sealed class DiskQueue : IDisposable
    {
        const string Extension = ".goaliequeue", LockFileName = "goalie.lock";
        const long MaxFileBytes = 64 << 10, MinFileCount = 8;
        const long FileOverheadBytes = 1024; // counted for each file, so that the number of files is bounded too

        /// <summary>Oldest first.</summary>
        public readonly List<QueueFile> Files = new();

        /// <summary>The files whose upload has begun. They are not evicted.</summary>
        public readonly HashSet<QueueFile> PinnedFiles = new();

        readonly string directory;
        readonly long maxBytes;
        readonly Action<Severity, string> log;
        readonly FileStream lockFile;
        long usedBytes, nextFileNumber, nextWarningCount = 1;

        /// <exception cref="IOException">Another process has the directory, or it cannot be written.</exception>
        public DiskQueue(string directory, long maxBytes, Action<Severity, string> log)
        {
            (this.directory, this.maxBytes, this.log) = (Directory.CreateDirectory(directory).FullName, maxBytes, log);
            lockFile = new FileStream(Path.Combine(directory, LockFileName), FileMode.OpenOrCreate, FileAccess.ReadWrite, FileShare.None);
            try
            {
#if !NETCOREAPP
                LockAcrossProcesses();
#endif
                foreach (string path in Directory.GetFiles(directory, "*" + Extension).OrderBy(path => path, StringComparer.Ordinal)) LoadFile(path);
            }
            catch (Exception)
            {
                lockFile.Dispose();
                throw;
            }
        }

        public long DroppedCount { get; private set; }

        /// <summary>Whether a file was added, closed or removed since the caller last cleared this.</summary>
        public bool HasChanged { get; set; } = true;

        public static bool IsFileError(Exception error) => error is IOException or UnauthorizedAccessException;

        /// <summary>Appends an event record to a session's current file. If there is no room or the write fails, the event is dropped.</summary>
        /// <param name="file">The current file, or null if the next event needs a new one.</param>
        /// <param name="header">The header of that new file, if <paramref name="file"/> is null.</param>
        /// <returns>Whether the event was stored.</returns>
        public bool TryAppend(ref QueueFile file, byte[] header, byte[] record)
        {
            try
            {
                if (!TryEvictFor(record.Length + (file == null ? header.Length + FileOverheadBytes : 0)))
                {
                    CountDropped(1, $"is full (MaxQueueBytes={maxBytes})");
                    CloseFile(ref file); // so that it can be evicted, or deleted once it is uploaded
                    return false;
                }
                file ??= AddFile(QueueFile.Create(Path.Combine(directory, $"{nextFileNumber++:D18}{Extension}"), header));
                file.Append(record);
                usedBytes += record.Length;
                if (file.ByteCount >= Math.Min(MaxFileBytes, maxBytes / MinFileCount)) CloseFile(ref file);
                return true;
            }
            catch (Exception error) when (IsFileError(error))
            {
                CountDropped(1, $"cannot be written ({error.Message})");
                CloseFile(ref file);
                return false;
            }
        }

        public void CloseFile(ref QueueFile file)
        {
            file?.Close();
            (file, HasChanged) = (null, true);
        }

        public void DeleteFile(QueueFile file)
        {
            Files.Remove(file);
            PinnedFiles.Remove(file);
            (usedBytes, HasChanged) = (usedBytes - file.ByteCount - FileOverheadBytes, true);
            file.Delete();
        }

        public void Dispose() => lockFile.Dispose();

#if !NETCOREAPP
        // Mono enforces FileShare.None only within a process.
        void LockAcrossProcesses()
        {
            try
            {
                lockFile.Lock(0, 1);
            }
            catch (PlatformNotSupportedException)
            {
                // .NET on macOS has no region locks, but it enforces FileShare.None.
            }
        }
#endif

        void LoadFile(string path)
        {
            if (!long.TryParse(Path.GetFileNameWithoutExtension(path), NumberStyles.None, CultureInfo.InvariantCulture, out long number)) return;
            nextFileNumber = Math.Max(nextFileNumber, number + 1);
            if (QueueFile.Load(path) is QueueFile file)
            {
                AddFile(file);
                return;
            }
            log(Severity.Warning, $"The queue file {path} is damaged or has a newer format, so it is deleted.");
            File.Delete(path);
        }

        QueueFile AddFile(QueueFile file)
        {
            Files.Add(file);
            (usedBytes, HasChanged) = (usedBytes + file.ByteCount + FileOverheadBytes, true);
            return file;
        }

        bool TryEvictFor(long byteCount)
        {
            while (usedBytes + byteCount > maxBytes)
            {
                if (byteCount > maxBytes || Files.Find(file => !file.IsOpen && !PinnedFiles.Contains(file)) is not QueueFile oldest) return false;
                try
                {
                    CountDropped(oldest.ReadEvents(out _).Count, $"is full (MaxQueueBytes={maxBytes})");
                }
                finally
                {
                    DeleteFile(oldest);
                }
            }
            return true;
        }

        void CountDropped(int eventCount, string reason)
        {
            if ((DroppedCount += eventCount) < nextWarningCount) return;
            nextWarningCount = 100 * DroppedCount;
            log(Severity.Warning, $"The queue in {directory} {reason}. Events dropped so far: {DroppedCount}.");
        }
    }
}

using System.Security.Cryptography;

namespace GoalieSdk.Local
{
    /// <summary>The hash functions that the file formats and the pipeline specify. .NET Standard has only SHA-256.</summary>
    internal static class Hashes
    {
        const int Blake2BlockBytes = 128, Blake2RoundCount = 12;
        const ulong Blake2Parameters = 0x01010008; // sequential mode, no key, a digest of 8 bytes
        const uint Crc32Polynomial = 0xEDB88320;

        static readonly ulong[] Blake2InitialState =
        {
            0x6A09E667F3BCC908, 0xBB67AE8584CAA73B, 0x3C6EF372FE94F82B, 0xA54FF53A5F1D36F1,
            0x510E527FADE682D1, 0x9B05688C2B3E6C1F, 0x1F83D9ABFB41BD6B, 0x5BE0CD19137E2179,
        };

        // Each round's permutation of the message words, as 16 hexadecimal digits.
        static readonly ulong[] Blake2Permutations =
        {
            0x0123456789ABCDEF, 0xEA489FD61C02B753, 0xB8C052FDAE367194, 0x7931DCBE265A40F8, 0x905724AFE1BC683D,
            0x2C6A0B834D75FE19, 0xC51FED4A0763928B, 0xDB7EC13950F4862A, 0x6FE9B308C2D714A5, 0xA2847615FB9E3CD0,
        };

        public static byte[] ComputeSha256(byte[] bytes)
        {
#pragma warning disable SYSLIB0021 // SHA256.Create uses reflection on Mono, so code stripping can break it
            using var sha256 = new SHA256Managed();
#pragma warning restore SYSLIB0021
            return sha256.ComputeHash(bytes);
        }

        /// <summary>Returns the CRC-32 that zlib computes.</summary>
        public static uint ComputeCrc32(byte[] bytes)
        {
            uint crc = uint.MaxValue;
            foreach (byte value in bytes)
            {
                crc ^= value;
                for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ ((crc & 1) * Crc32Polynomial);
            }
            return ~crc;
        }

        /// <summary>Returns the 8-byte BLAKE2b digest (RFC 7693) as a big-endian number, which sorts as the bytes do.</summary>
        public static ulong ComputeBlake2b(byte[] bytes)
        {
            var state = (ulong[])Blake2InitialState.Clone();
            state[0] ^= Blake2Parameters;
            int position = 0;
            do
            {
                var words = new ulong[16];
                for (int index = 0; index < Blake2BlockBytes && position < bytes.Length; index++) words[index / 8] |= (ulong)bytes[position++] << (index % 8 * 8);
                CompressBlake2Block(state, words, (ulong)position, isLast: position == bytes.Length);
            }
            while (position < bytes.Length);
            ulong digest = 0;
            for (int shift = 0; shift < 64; shift += 8) digest = (digest << 8) | ((state[0] >> shift) & 0xFF);
            return digest;
        }

        static void CompressBlake2Block(ulong[] state, ulong[] words, ulong byteCount, bool isLast)
        {
            var v = new ulong[16];
            state.CopyTo(v, 0);
            Blake2InitialState.CopyTo(v, 8);
            v[12] ^= byteCount;
            if (isLast) v[14] = ~v[14];
            for (int round = 0; round < Blake2RoundCount; round++)
            {
                ulong permutation = Blake2Permutations[round % Blake2Permutations.Length];
                for (int step = 0; step < 8; step++, permutation <<= 8)
                {
                    int a = step % 4, shift = step / 4; // four columns, then four diagonals
                    int b = 4 + (a + shift) % 4, c = 8 + (a + 2 * shift) % 4, d = 12 + (a + 3 * shift) % 4;
                    MixBlake2Words(ref v[a], ref v[b], ref v[c], ref v[d], words[permutation >> 60], 32, 24);
                    MixBlake2Words(ref v[a], ref v[b], ref v[c], ref v[d], words[(permutation >> 56) & 15], 16, 63);
                }
            }
            for (int index = 0; index < 8; index++) state[index] ^= v[index] ^ v[index + 8];
        }

        static void MixBlake2Words(ref ulong a, ref ulong b, ref ulong c, ref ulong d, ulong word, int firstRotation, int secondRotation)
        {
            static ulong RotateRight(ulong value, int bitCount) => (value >> bitCount) | (value << (64 - bitCount));
            a = unchecked(a + b + word);
            d = RotateRight(d ^ a, firstRotation);
            c = unchecked(c + d);
            b = RotateRight(b ^ c, secondRotation);
        }
    }
}

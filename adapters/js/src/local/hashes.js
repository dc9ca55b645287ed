// The hash functions that the file formats and the pipeline specify. Web Crypto has only SHA-256,
// asynchronously and only on https pages.

/** The first 64 primes. */
const PRIMES = Array.from({ length: 310 }, (_, index) => index + 2).filter((number, _, numbers) =>
  numbers.every((divisor) => divisor >= number || number % divisor),
);
const SHA256_INITIAL_STATE = Int32Array.from(PRIMES.slice(0, 8), (p) => Math.sqrt(p) * 2 ** 32);
const SHA256_CONSTANTS = Int32Array.from(PRIMES, (p) => Math.cbrt(p) * 2 ** 32);
const SHA256_BLOCK_BYTES = 64;

const BLAKE2_INITIAL_STATE = BigUint64Array.of(
  ...[0x6a09e667f3bcc908n, 0xbb67ae8584caa73bn, 0x3c6ef372fe94f82bn, 0xa54ff53a5f1d36f1n],
  ...[0x510e527fade682d1n, 0x9b05688c2b3e6c1fn, 0x1f83d9abfb41bd6bn, 0x5be0cd19137e2179n],
);
/** Each round's permutation of the message words, as 16 hexadecimal digits. */
const BLAKE2_PERMUTATIONS = [
  ...["0123456789abcdef", "ea489fd61c02b753", "b8c052fdae367194", "7931dcbe265a40f8"],
  ...["905724afe1bc683d", "2c6a0b834d75fe19", "c51fed4a0763928b", "db7ec13950f4862a"],
  ...["6fe9b308c2d714a5", "a2847615fb9e3cd0", "0123456789abcdef", "ea489fd61c02b753"],
].map((digits) => Array.from(digits, (digit) => parseInt(digit, 16)));
const BLAKE2_PARAMETERS = 0x01010008n; // sequential mode, no key, a digest of 8 bytes
const BLAKE2_BLOCK_BYTES = 128;

const CRC32_POLYNOMIAL = 0xedb88320;

/** The CRC-32 that zlib computes. @param {Uint8Array} bytes */
export function computeCrc32(bytes) {
  let crc = -1;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (-(crc & 1) & CRC32_POLYNOMIAL);
  }
  return ~crc >>> 0;
}

/** SHA-256 (FIPS 180-4). @param {Uint8Array} bytes */
export function computeSha256(bytes) {
  const message = padToBlocks(bytes, bytes.length + 9, SHA256_BLOCK_BYTES);
  message.setUint8(bytes.length, 0x80);
  message.setBigUint64(message.byteLength - 8, BigInt(bytes.length * 8));
  const state = SHA256_INITIAL_STATE.slice();
  const words = new Int32Array(64);
  for (let offset = 0; offset < message.byteLength; offset += SHA256_BLOCK_BYTES) {
    for (let index = 0; index < 16; index++) words[index] = message.getInt32(offset + 4 * index);
    compressSha256Block(state, words);
  }
  const digest = new DataView(new ArrayBuffer(32));
  state.forEach((word, index) => digest.setInt32(4 * index, word));
  return new Uint8Array(digest.buffer);
}

/**
 * The 8-byte BLAKE2b digest (RFC 7693) as a big-endian number, which sorts as the bytes do.
 * @param {Uint8Array} bytes
 */
export function computeBlake2b(bytes) {
  const message = padToBlocks(bytes, Math.max(1, bytes.length), BLAKE2_BLOCK_BYTES);
  const state = BLAKE2_INITIAL_STATE.slice();
  state[0] ^= BLAKE2_PARAMETERS;
  for (let offset = 0; offset < message.byteLength; offset += BLAKE2_BLOCK_BYTES) {
    const words = Array.from({ length: 16 }, (_, i) => message.getBigUint64(offset + 8 * i, true));
    const byteCount = Math.min(offset + BLAKE2_BLOCK_BYTES, bytes.length);
    compressBlake2Block(state, words, byteCount, byteCount === bytes.length);
  }
  const digest = new DataView(new ArrayBuffer(8));
  digest.setBigUint64(0, state[0], true);
  return digest.getBigUint64(0);
}

/** @param {Uint8Array} bytes @param {number} minBytes @param {number} blockBytes */
function padToBlocks(bytes, minBytes, blockBytes) {
  const paddedBytes = new Uint8Array(Math.ceil(minBytes / blockBytes) * blockBytes);
  paddedBytes.set(bytes);
  return new DataView(paddedBytes.buffer);
}

/** @param {number} word @param {number} bitCount */
function rotateRight32(word, bitCount) {
  return (word >>> bitCount) | (word << (32 - bitCount));
}

/** @param {Int32Array} state @param {Int32Array} words The block is the first 16 of 64. */
function compressSha256Block(state, words) {
  for (let index = 16; index < 64; index++) {
    const x = words[index - 15];
    const y = words[index - 2];
    const sigma0 = rotateRight32(x, 7) ^ rotateRight32(x, 18) ^ (x >>> 3);
    const sigma1 = rotateRight32(y, 17) ^ rotateRight32(y, 19) ^ (y >>> 10);
    words[index] = words[index - 16] + sigma0 + words[index - 7] + sigma1;
  }
  let [a, b, c, d, e, f, g, h] = state;
  for (let index = 0; index < 64; index++) {
    const sum0 = rotateRight32(a, 2) ^ rotateRight32(a, 13) ^ rotateRight32(a, 22);
    const sum1 = rotateRight32(e, 6) ^ rotateRight32(e, 11) ^ rotateRight32(e, 25);
    const t1 = h + sum1 + ((e & f) ^ (~e & g)) + SHA256_CONSTANTS[index] + words[index];
    const t2 = sum0 + ((a & b) ^ (a & c) ^ (b & c));
    [a, b, c, d, e, f, g, h] = [(t1 + t2) | 0, a, b, c, (d + t1) | 0, e, f, g];
  }
  [a, b, c, d, e, f, g, h].forEach((word, index) => (state[index] += word));
}

/**
 * @param {BigUint64Array} state @param {bigint[]} words
 * @param {number} byteCount @param {boolean} isLast
 */
function compressBlake2Block(state, words, byteCount, isLast) {
  const v = BigUint64Array.of(...state, ...BLAKE2_INITIAL_STATE);
  v[12] ^= BigInt(byteCount);
  if (isLast) v[14] = ~v[14];
  for (const permutation of BLAKE2_PERMUTATIONS) {
    for (let step = 0; step < 8; step++) {
      // Four columns of the 4 x 4 matrix `v`, then four diagonals.
      const indices = [0, 1, 2, 3].map((row) => 4 * row + ((step + row * (step >> 2)) % 4));
      mixBlake2Words(v, indices, words[permutation[2 * step]], 32n, 24n);
      mixBlake2Words(v, indices, words[permutation[2 * step + 1]], 16n, 63n);
    }
  }
  for (let index = 0; index < 8; index++) state[index] ^= v[index] ^ v[index + 8];
}

/**
 * @param {BigUint64Array} v @param {number[]} indices @param {bigint} word
 * @param {bigint} firstRotation @param {bigint} secondRotation
 */
function mixBlake2Words(v, [a, b, c, d], word, firstRotation, secondRotation) {
  v[a] += v[b] + word;
  v[d] = rotateRight64(v[d] ^ v[a], firstRotation);
  v[c] += v[d];
  v[b] = rotateRight64(v[b] ^ v[c], secondRotation);
}

/** The caller truncates the result to 64 bits. @param {bigint} word @param {bigint} bitCount */
function rotateRight64(word, bitCount) {
  return (word >> bitCount) | (word << (64n - bitCount));
}

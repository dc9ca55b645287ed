// Reads and verifies a model file's metadata, which onnxruntime-web does not expose. See
// docs/model-file.md.

import { formatHex } from "../../validation.js";
import { BinaryReader, decodeUtf8, encodeUtf8 } from "../binary.js";
import { computeSha256 } from "../hashes.js";

const INFO_KEY = "goalie";
const DIGEST_KEY = "goalie_sha256";
const PLACEHOLDER_DIGEST = "0".repeat(64);
const Field = Object.freeze({ METADATA_PROPS: 14, ENTRY_KEY: 1, ENTRY_VALUE: 2 }); // of onnx.proto
const WireType = Object.freeze({ VARINT: 0, LENGTH_DELIMITED: 2 });

/** A model is damaged, newer than this package or unsupported. `message` follows "The model". */
export class ModelError extends Error {}

/** Verify the file's digest, and return its `goalie` entry. @param {Uint8Array} bytes */
export function readInfoJson(bytes) {
  const metadata = readMetadata(bytes);
  const json = metadata.get(INFO_KEY);
  if (json === undefined) {
    throw new ModelError(
      "is truncated or has no GOALIE metadata. Create a model with `goalie train`",
    );
  }
  const digest = metadata.get(DIGEST_KEY) ?? PLACEHOLDER_DIGEST;
  if (digest !== PLACEHOLDER_DIGEST && digest !== computeUnsealedDigest(bytes, digest)) {
    throw new ModelError(`is damaged: its SHA-256 does not match \`${DIGEST_KEY}\``);
  }
  return json;
}

/** @param {Uint8Array} bytes */
function readMetadata(bytes) {
  /** @type {Map<string, string>} */
  const metadata = new Map();
  try {
    for (const [field, entryBytes] of iterFields(bytes)) {
      if (field !== Field.METADATA_PROPS) continue;
      const entry = new Map(iterFields(entryBytes));
      const [key, value] = [Field.ENTRY_KEY, Field.ENTRY_VALUE].map((entryField) =>
        decodeUtf8(entry.get(entryField) ?? new Uint8Array()),
      );
      metadata.set(key, value);
    }
  } catch (/** @type {any} */ error) {
    throw new ModelError(`is damaged or not an ONNX model: ${error.message}`);
  }
  return metadata;
}

/**
 * Yield the number and the content of each length-delimited field of a protobuf message.
 * @param {Uint8Array} bytes @returns {Generator<[number, Uint8Array]>}
 */
function* iterFields(bytes) {
  const reader = new BinaryReader(bytes);
  while (reader.remainingCount) {
    const tag = reader.readVarint();
    const wireType = tag % 8;
    if (wireType === WireType.VARINT) reader.readVarint();
    else if (wireType !== WireType.LENGTH_DELIMITED) throw new RangeError("a field tag is invalid");
    else yield [Math.floor(tag / 8), reader.readBytes(reader.readVarint())];
  }
}

/**
 * The SHA-256 of the file with the last occurrence of `digest` replaced by zeros.
 * @param {Uint8Array} bytes @param {string} digest
 */
function computeUnsealedDigest(bytes, digest) {
  const digestBytes = encodeUtf8(digest);
  if (digestBytes.length !== PLACEHOLDER_DIGEST.length) return null;
  const unsealedBytes = bytes.slice();
  const offset = bytes.findLastIndex((_, start) =>
    digestBytes.every((byte, index) => bytes[start + index] === byte),
  );
  if (offset >= 0) unsealedBytes.set(encodeUtf8(PLACEHOLDER_DIGEST), offset);
  return formatHex(computeSha256(unsealedBytes));
}

// Reads and writes the little-endian fields of saved states, and reads those of model files.

import { computeCrc32 } from "./hashes.js";

const utf8Encoder = new TextEncoder();
const utf8Decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** @param {string} text */
export const encodeUtf8 = (text) => utf8Encoder.encode(text);
/** @param {Uint8Array} bytes */
export const decodeUtf8 = (bytes) => utf8Decoder.decode(bytes);

/** A copy of an `ArrayBuffer` or of a view of one; null for other values. @param {unknown} value */
export function copyBytes(value) {
  if (value instanceof ArrayBuffer) return new Uint8Array(value).slice();
  if (!ArrayBuffer.isView(value)) return null;
  return new Uint8Array(value.buffer, value.byteOffset, value.byteLength).slice();
}

/** Each method throws a RangeError if the field is truncated or damaged. */
export class BinaryReader {
  #bytes;
  #offset = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.#bytes = bytes;
  }

  get remainingCount() {
    return this.#bytes.length - this.#offset;
  }

  /** @param {number} count */
  readBytes(count) {
    if (!(count >= 0 && count <= this.remainingCount)) {
      throw new RangeError(`a field of ${count} bytes has only ${this.remainingCount} remaining`);
    }
    return this.#bytes.subarray(this.#offset, (this.#offset += count));
  }

  /** @param {"Uint8" | "Int32" | "Uint32" | "Float32" | "Float64"} type */
  readNumber(type) {
    const { buffer, byteOffset } = this.readBytes(globalThis[`${type}Array`].BYTES_PER_ELEMENT);
    return new DataView(buffer, byteOffset)[`get${type}`](0, true);
  }

  /** An unsigned LEB128 integer. */
  readVarint() {
    for (let value = 0, shift = 0; shift < 64; shift += 7) {
      const [byte] = this.readBytes(1);
      value += (byte & 0x7f) * 2 ** shift;
      if (byte < 0x80) return value;
    }
    throw new RangeError("an integer has more than 64 bits");
  }

  readString() {
    return decodeUtf8(this.readBytes(this.readVarint()));
  }

  /** A reader of the payload that `BinaryWriter.writeRecord` wrote. */
  readRecord() {
    const [length, crc] = [this.readNumber("Uint32"), this.readNumber("Uint32")];
    const payload = this.readBytes(length);
    if (computeCrc32(payload) !== crc) throw new RangeError("a record's CRC-32 does not match");
    return new BinaryReader(payload);
  }
}

export class BinaryWriter {
  /** @type {number[]} */
  #bytes = [];

  toBytes() {
    return Uint8Array.from(this.#bytes);
  }

  /** @param {Uint8Array} bytes */
  writeBytes(bytes) {
    for (const byte of bytes) this.#bytes.push(byte);
  }

  /** @param {"Uint8" | "Int32" | "Uint32" | "Float32" | "Float64"} type @param {number} value */
  writeNumber(type, value) {
    const bytes = new Uint8Array(globalThis[`${type}Array`].BYTES_PER_ELEMENT);
    new DataView(bytes.buffer)[`set${type}`](0, value, true);
    this.writeBytes(bytes);
  }

  /** Write the LEB128 byte count and the UTF-8 bytes. @param {string} text */
  writeString(text) {
    const bytes = encodeUtf8(text);
    let length = bytes.length;
    for (; length >= 0x80; length >>>= 7) this.#bytes.push(length | 0x80);
    this.#bytes.push(length);
    this.writeBytes(bytes);
  }

  /**
   * Write a payload's length, its CRC-32, and the payload.
   * @param {(writer: BinaryWriter) => void} writePayload
   */
  writeRecord(writePayload) {
    const writer = new BinaryWriter();
    writePayload(writer);
    const payload = writer.toBytes();
    this.writeNumber("Uint32", payload.length);
    this.writeNumber("Uint32", computeCrc32(payload));
    this.writeBytes(payload);
  }
}

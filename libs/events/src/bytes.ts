// Most fields are short ids and small numbers, for which a call into Buffer's native code costs more than the work.

const SHORT_TEXT = 48;

/** Writes UTF-8 where there is room for it, and returns its length. */
export function writeText(buffer: Buffer, text: string, at: number): number {
  if (text.length > SHORT_TEXT) return buffer.write(text, at);
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code > 0x7f) return buffer.write(text, at);
    buffer[at + index] = code;
  }
  return text.length;
}

/** The room that `writeText` needs. Only long text is worth measuring. */
export function roomForText(text: string): number {
  return text.length > 1 << 16 ? Buffer.byteLength(text) : text.length * 3;
}

/** Writes a big-endian 64-bit integer. */
export function writeLong(view: DataView, value: number | bigint, at: number): void {
  if (typeof value === 'bigint') return view.setBigInt64(at, value);
  view.setInt32(at, Math.floor(value / 2 ** 32));
  view.setUint32(at + 4, value);
}

export const viewOf = (buffer: Buffer): DataView => new DataView(buffer.buffer, buffer.byteOffset, buffer.length);

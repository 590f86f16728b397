// kafkajs has only gzip built in. We never compress, so these only decompress.
import { decompress as unzstd } from 'fzstd';
import kafkajs from 'kafkajs';
import { decompressFrame } from 'lz4-napi';
import { uncompress } from 'snappy';

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER_BYTES = 16;

/** Java frames its snappy blocks; librdkafka sends one bare block. */
async function unsnappy(bytes: Buffer): Promise<Buffer> {
  if (!bytes.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) return (await uncompress(bytes)) as Buffer;
  const blocks: Buffer[] = [];
  for (let at = XERIAL_HEADER_BYTES; at < bytes.length; at += 4 + bytes.readUInt32BE(at)) {
    blocks.push(bytes.subarray(at + 4, at + 4 + bytes.readUInt32BE(at)));
  }
  return Buffer.concat((await Promise.all(blocks.map((block) => uncompress(block)))) as Buffer[]);
}

export function installCodecs(): void {
  const { CompressionCodecs: codecs, CompressionTypes: types } = kafkajs;
  codecs[types.Snappy] = () => ({ decompress: unsnappy });
  codecs[types.LZ4] = () => ({ decompress: (bytes: Buffer) => decompressFrame(bytes) });
  codecs[types.ZSTD] = () => ({ decompress: async (bytes: Buffer) => Buffer.from(unzstd(bytes)) });
}

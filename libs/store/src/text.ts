// PostgreSQL refuses U+0000 in text. It and U+0001 are stored as pairs that keep their order.

export function escapeText(text: string): string {
  return text.includes('\0') || text.includes('\x01')
    ? text.replaceAll('\x01', '\x01\x02').replaceAll('\0', '\x01\x01')
    : text;
}

export function unescapeText(text: string): string {
  return text.includes('\x01')
    ? text.replace(/\x01([\x01\x02])/g, (_, code) => (code === '\x01' ? '\0' : '\x01'))
    : text;
}

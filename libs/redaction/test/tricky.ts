import fc from 'fast-check';
import vectors from './fixtures/vectors.json' with { type: 'json' };

const names = ['password', 'api_key', 'token', 'Authorization', 'cookie', 'x-api-key'];
const pieces = [
  ...names,
  ...names.flatMap((name) => [`${name}=`, `${name}: `, `"${name}":`]),
  ...'"\'\\:=,;&@ \n-.{}[]()né😀\u00a0\u212a',
  'Bearer ',
  'https://u:',
  '@h',
  'fake123',
  '123456',
  'a=b',
  '[REDACTED:secret]',
  'FAKE0fake'.repeat(3),
];

/** Text made of the pieces that the patterns look for, in any order. */
export const trickyText = fc
  .array(
    fc.oneof(
      { weight: 8, arbitrary: fc.constantFrom(...pieces) },
      { weight: 1, arbitrary: fc.constantFrom(...vectors.texts.map(({ text }) => text.replace(/^Use | now.*/g, ''))) },
    ),
    { maxLength: 8 },
  )
  .map((parts) => parts.join(''));

const value = fc.oneof(trickyText, fc.nat(), fc.array(trickyText, { maxLength: 2 }));

export const jsonText = fc
  .tuple(fc.dictionary(fc.oneof(fc.constantFrom(...names), trickyText), value, { maxKeys: 3 }), fc.nat(1), fc.boolean())
  .map(([object, indent, nested]) => JSON.stringify(nested ? [JSON.stringify(object)] : object, null, indent));

import { isIPv4, isIPv6 } from 'node:net';
import type { Finder } from './spans.js';

/** In the order of application: an IBAN's digits could pass for a card's, and a card's for a phone number. */
export const PERSONAL_KINDS = ['email', 'iban', 'card', 'ssn', 'ip', 'phone'] as const;
export type PersonalKind = (typeof PERSONAL_KINDS)[number];

/** Where a word may start: after none of these characters, or after an escape in JSON text. */
export const wordStart = (characters: string): string => String.raw`(?:(?<![\\${characters}])|(?<=\\[nrt]))`;

const START = wordStart(String.raw`\w.+-`);
const END = String.raw`(?!\w|[.-]\d)`;

/** `validLength` tells how much of a match counts, since a match may run into the next word or number. */
function finder(source: string, validLength = (match: string): number => match.length): Finder {
  const regex = new RegExp(source, 'g');
  return function* (text) {
    for (const match of text.matchAll(regex)) {
      const length = validLength(match[0]);
      if (length > 0) yield [match.index, match.index + length];
    }
  };
}

/** Drops groups from the end until the rest, without its separators, passes the check. */
const longestValid =
  (check: (compact: string) => boolean) =>
  (match: string): number => {
    let rest = match;
    while (rest && !check(rest.replace(/[ -]/g, ''))) rest = rest.replace(/[ -]?\w+$/, '');
    return rest.length;
  };

/** The lengths that go with each first digit. One long id in ten passes Luhn's check alone. */
const CARD_SHAPE = /^(?:[25]\d{15}|3\d{13,15}|4\d{12}(?:\d{3}){0,2}|6\d{15}(?:\d{3})?)$/;

function isCard(digits: string): boolean {
  if (!CARD_SHAPE.test(digits)) return false;
  const luhn = [...digits].reverse().reduce((sum, digit, at) => {
    const value = Number(digit) * (at % 2 ? 2 : 1);
    return sum + (value > 9 ? value - 9 : value);
  }, 0);
  return luhn % 10 === 0;
}

function isIban(iban: string): boolean {
  const digits = (iban.slice(4) + iban.slice(0, 4)).replace(/[A-Z]/g, (letter) => String(parseInt(letter, 36)));
  return iban.length >= 15 && BigInt(digits) % 97n === 1n;
}

const IPV4 = String.raw`\d{1,3}(?:\.\d{1,3}){3}`;
// At least three groups, which leaves out slices such as a[1::2].
const IPV6 = String.raw`(?=(?:::?)?(?:[\da-fA-F]{1,4}::?){2}[\da-fA-F]|fe80::)[\da-fA-F:]{2,39}(?:(?:\.\d{1,3}){3})?`;

export const PERSONAL_DATA: Record<PersonalKind, Finder> = {
  email: finder(
    String.raw`${wordStart(String.raw`\w.%+-`)}[\w.%+-]{1,64}@(?:[A-Za-z\d-]{1,63}\.){1,8}(?!png|jpe?g|svg)[A-Za-z]{2,24}`,
  ),
  iban: finder(String.raw`${START}[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?${END}`, longestValid(isIban)),
  card: finder(String.raw`${START}[2-6]\d{3}(?:\d{9,15}|([ -])\d{4,6}(?:\1\d{3,5}){1,3})${END}`, longestValid(isCard)),
  ssn: finder(String.raw`${START}(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)\d{4}${END}`),
  ip: finder(String.raw`${START}(?:${IPV4}|${IPV6})(?!\w|\.\d)`, (match) =>
    isIPv4(match) || isIPv6(match) ? match.length : 0,
  ),
  phone: finder(
    String.raw`${START}(?:\+[1-9](?:[ .-]?\(?\d\)?){7,14}|(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4})${END}`,
  ),
};

import type { Fields } from './values.js';

const CONSTANTS = new Map<string, unknown>([
  ['None', null],
  ['True', true],
  ['False', false],
]);
const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t', '\\': '\\', "'": "'", '"': '"' };

/** Reads what `repr` prints for data classes and plain values. `Name(a=1)` becomes `{a: 1}`. */
class ReprReader {
  private at = 0;

  constructor(private readonly text: string) {}

  whole(): unknown {
    const value = this.value();
    if (this.take(/$/y) === undefined) throw new SyntaxError();
    return value;
  }

  private take(pattern: RegExp): string | undefined {
    while (/\s/.test(this.text[this.at] ?? '')) this.at++;
    pattern.lastIndex = this.at;
    const match = pattern.exec(this.text)?.[0];
    this.at += match?.length ?? 0;
    return match;
  }

  private items(close: RegExp, read: () => void): void {
    while (!this.take(close)) {
      read();
      this.take(/,/y);
    }
  }

  private value(): unknown {
    const quote = this.take(/b?['"]/y);
    if (quote) return this.string(quote.at(-1)!);
    const number = this.take(/-?\d+(\.\d+)?(e[+-]?\d+)?/y);
    if (number) return /^-?\d{16,400}$/.test(number) ? BigInt(number) : Number(number);
    if (this.take(/[[(]/y)) {
      const list: unknown[] = [];
      this.items(/[\])]/y, () => list.push(this.value()));
      return list;
    }
    if (this.take(/\{/y)) return this.fields(/\}/y, () => this.key());
    const word = this.take(/[A-Za-z_][\w.]*|<[^<>]*>/y);
    if (!word) throw new SyntaxError();
    if (this.take(/\(/y)) return this.fields(/\)/y, () => this.take(/\w+=/y)?.slice(0, -1));
    return CONSTANTS.has(word) ? CONSTANTS.get(word) : word;
  }

  private key(): string {
    const key = this.value();
    if (!this.take(/:/y)) throw new SyntaxError();
    return String(key);
  }

  private fields(close: RegExp, key: () => string | undefined): Fields {
    const entries: [string, unknown][] = [];
    this.items(close, () => entries.push([key() ?? String(entries.length), this.value()]));
    return Object.fromEntries(entries);
  }

  private string(quote: string): string {
    const start = this.at;
    while (this.text[this.at] !== quote) {
      if (this.at >= this.text.length) throw new SyntaxError();
      this.at += this.text[this.at] === '\\' ? 2 : 1;
    }
    return this.text
      .slice(start, this.at++)
      .replace(/\\(?:x([\da-f]{2})|u([\da-f]{4})|U([\da-f]{8})|(.))/g, (whole, x, u, wide, letter?: string) =>
        letter ? (ESCAPES[letter] ?? whole) : String.fromCodePoint(parseInt(x ?? u ?? wide, 16)),
      );
  }
}

/** Undefined unless the text is one Python value. */
export function parseRepr(text: string): unknown {
  try {
    return new ReprReader(text).whole();
  } catch (error) {
    if (error instanceof SyntaxError || error instanceof RangeError) return undefined;
    throw error;
  }
}

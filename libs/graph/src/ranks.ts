/**
 * For each field of a step or session, the story key of the event that gave its value. Keeping these makes a fold
 * independent of the order of arrival, without reading old events again.
 */
export class Ranks<Field extends string> {
  private readonly keys: (string | undefined)[] = [];

  /** `slots` numbers the fields; `stored` comes from `toString`. */
  constructor(
    private readonly slots: Record<Field, number>,
    stored: string,
  ) {
    if (stored === '') return;
    for (const line of stored.split('\n')) {
      const gap = line.indexOf(' ');
      const key = line.slice(gap + 1);
      for (let mask = parseInt(line.slice(0, gap), 36), slot = 0; mask > 0; mask >>= 1, slot++) {
        if (mask & 1) this.keys[slot] = key;
      }
    }
  }

  of(field: Field): string | undefined {
    return this.keys[this.slots[field]];
  }

  /** Whether this key is the first so far for the field; if so it is remembered. */
  first(field: Field, key: string): boolean {
    const slot = this.slots[field];
    const held = this.keys[slot];
    if (held !== undefined && held <= key) return false;
    this.keys[slot] = key;
    return true;
  }

  last(field: Field, key: string): boolean {
    const slot = this.slots[field];
    const held = this.keys[slot];
    if (held !== undefined && held >= key) return false;
    this.keys[slot] = key;
    return true;
  }

  toString(): string {
    const distinct: string[] = [];
    const masks: number[] = [];
    this.keys.forEach((key, slot) => {
      let at = distinct.indexOf(key!);
      if (at < 0) at = distinct.push(key!) - 1;
      masks[at] = (masks[at] ?? 0) | (1 << slot);
    });
    return distinct.map((key, at) => `${masks[at]!.toString(36)} ${key}`).join('\n');
  }
}

/** Numbers fields for `Ranks`. The numbers are stored, so new fields go last. */
export function slotsOf<Field extends string>(fields: readonly Field[]): Record<Field, number> {
  return Object.fromEntries(fields.map((field, slot) => [field, slot])) as Record<Field, number>;
}

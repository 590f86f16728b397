/** A small seeded generator (mulberry32), so that a failure can be replayed. */
export class Random {
  constructor(private state: number) {}

  next(): number {
    let t = (this.state = (this.state + 0x6d2b79f5) | 0);
    t = Math.imul(t ^ (t >>> 15), t | 1);
    t ^= t + Math.imul(t ^ (t >>> 7), t | 61);
    return ((t ^ (t >>> 14)) >>> 0) / 2 ** 32;
  }

  below(limit: number): number {
    return Math.floor(this.next() * limit);
  }

  chance(share: number): boolean {
    return this.next() < share;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)]!;
  }

  shuffled<T>(items: T[]): T[] {
    return items
      .map((item) => ({ item, place: this.next() }))
      .toSorted((a, b) => a.place - b.place)
      .map(({ item }) => item);
  }

  /** The items in order, cut into runs of up to `longest`. */
  cut<T>(items: T[], longest: number): T[][] {
    const runs: T[][] = [];
    for (let at = 0; at < items.length; at += runs.at(-1)!.length)
      runs.push(items.slice(at, at + 1 + this.below(longest)));
    return runs;
  }
}

/** The `seq` values seen from one producer, as sorted runs: first, last, first, last, … */
export type Runs = number[];

export function addToRuns(runs: Runs, values: number[]): Runs {
  const sorted = Float64Array.from(values).toSorted();
  const merged: Runs = [];
  const add = (first: number, last: number): void => {
    if (merged.length > 0 && first <= merged.at(-1)! + 1) merged[merged.length - 1] = Math.max(merged.at(-1)!, last);
    else merged.push(first, last);
  };
  let at = 0;
  for (const value of sorted) {
    for (; at < runs.length && runs[at]! <= value; at += 2) add(runs[at]!, runs[at + 1]!);
    add(value, value);
  }
  for (; at < runs.length; at += 2) add(runs[at]!, runs[at + 1]!);
  return merged;
}

/** The values from 0 that were skipped, as first and last of each gap. */
export function gapsIn(runs: Runs): [number, number][] {
  const gaps: [number, number][] = [];
  for (let at = 0; at < runs.length; at += 2) {
    const expected = at === 0 ? 0 : runs[at - 1]! + 1;
    if (runs[at]! > expected) gaps.push([expected, runs[at]! - 1]);
  }
  return gaps;
}

import { MARKER, marker } from './secrets.js';

/** A half-open range of a text. */
export type Span = [start: number, end: number];
/** Gives the spans that a rule matches, in order and without overlap. */
export type Finder = (text: string) => Iterable<Span>;

const MARKERS = new RegExp(MARKER, 'g');

export function* matchSpans(text: string, regex: RegExp): Generator<Span> {
  for (const match of text.matchAll(regex)) yield [match.index, match.index + match[0].length];
}

/** The parts of the spans that lie within a region, each with its region. Both lists are in order. */
function* overlaps(spans: Span[], regions: Iterable<Span>): Generator<[part: Span, region: Span]> {
  let first = 0;
  for (const region of regions) {
    while (first < spans.length && spans[first]![1] <= region[0]) first++;
    for (let at = first; at < spans.length && spans[at]![0] < region[1]; at++) {
      const part: Span = [Math.max(spans[at]![0], region[0]), Math.min(spans[at]![1], region[1])];
      if (part[0] < part[1]) yield [part, region];
    }
  }
}

function* betweenMarkers(text: string): Generator<Span> {
  let from = 0;
  for (const [start, end] of matchSpans(text, MARKERS)) {
    yield [from, start];
    from = end;
  }
  yield [from, text.length];
}

function isJson(text: string): boolean {
  if (!/^\s*["[{]/.test(text)) return false;
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

const afterCharacter = (json: string, at: number): number =>
  at + (json[at] !== '\\' ? 1 : json[at + 1] === 'u' ? 6 : 2);

/** The inside of each string, and each number or keyword. */
function* literals(json: string): Generator<Span> {
  const next = /"|[\w.+-]+/g;
  for (let match = next.exec(json); match; match = next.exec(json)) {
    if (match[0] !== '"') {
      yield [match.index, next.lastIndex];
      continue;
    }
    let end = next.lastIndex;
    while (json[end] !== '"') end = afterCharacter(json, end);
    yield [match.index + 1, end];
    next.lastIndex = end + 1;
  }
}

/** Replaces only what lies in literals, and splits no escape, so that the JSON stays valid. */
function replaceInJson(json: string, spans: Span[], replacement: string): string {
  let result = '';
  let done = 0;
  for (const [[start, end], literal] of overlaps(spans, literals(json))) {
    if (end <= done) continue;
    let at = Math.max(done, literal[0]);
    const isString = json[literal[0] - 1] === '"';
    if (isString) while (afterCharacter(json, at) <= start) at = afterCharacter(json, at);
    result += json.slice(done, at) + (isString ? replacement : `"${replacement}"`);
    while (at < (isString ? end : literal[1])) at = afterCharacter(json, at);
    done = at;
  }
  return result + json.slice(done);
}

/** Replaces what a rule finds. Markers are hidden from the rule, and stay as they are. */
export function replaceFound(text: string, kind: string, find: Finder): string {
  const found = [...find(text.replace(MARKERS, (hidden) => '\0'.repeat(hidden.length)))];
  if (found.length === 0) return text;
  const spans = Array.from(overlaps(found, betweenMarkers(text)), ([part]) => part);
  if (isJson(text)) return replaceInJson(text, spans, marker(kind));
  let result = '';
  let done = 0;
  for (const [start, end] of spans) {
    result += text.slice(done, start) + marker(kind);
    done = end;
  }
  return result + text.slice(done);
}

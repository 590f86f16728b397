import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { redactText } from '#lib/redaction';
import { HOSTILE } from '../../libs/redaction/test/hostile.js';
import { jsonText, trickyText } from '../../libs/redaction/test/tricky.js';
import { corpus } from '../support/corpus.js';

/** Runs the algorithm exactly as the manual gives it, and then prints an expression of `given`. */
async function inPython(expression, given) {
  const [, algorithm] = /```python\n(.*?)```/s.exec(readFileSync('docs/redaction.md', 'utf8'));
  const program = `import json, re, sys
LIST = json.load(open("libs/redaction/src/patterns.json"))
${algorithm}
given = json.load(sys.stdin.buffer)
print(json.dumps(${expression}))`;
  const running = promisify(execFile)('python3', ['-W', 'error', '-c', program], { maxBuffer: 2 ** 28 });
  running.child.stdin.end(JSON.stringify(given));
  return JSON.parse((await running).stdout);
}

it('means the same in Python', async () => {
  const texts = fc.sample(fc.oneof(trickyText, jsonText), { seed: 6, numRuns: 20_000 });
  expect(await inPython('[redact_text(text) for text in given]', texts)).toEqual(texts.map((text) => redactText(text)));
});

it('gets through hostile text in Python', async () => {
  const tails = await inPython(
    `[redact_text(start + unit * (2**18 // len(unit)) + '"\\n. password=fake')[-17:] for start, unit in given]`,
    HOSTILE,
  );
  expect(tails).toEqual(HOSTILE.map(() => '[REDACTED:secret]'));
});

it("changes nothing in the corpus's agent logs", () => {
  const files = readdirSync(corpus, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const changed = files
    .map((file) => join(file.parentPath, file.name))
    .filter((path) => {
      const text = readFileSync(path, 'utf8');
      return redactText(text) !== text;
    });
  expect(files.length).toBeGreaterThan(50);
  expect(changed).toEqual([]);
});

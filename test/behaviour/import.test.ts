import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, expect, it } from 'vitest';
import { chat, jsonl, said, samples } from '../../libs/formats/test/samples.js';
import { freePort } from '../support/processes.js';
import { useServer } from '../support/server.js';

const server = useServer();
const folder = mkdtempSync(join(tmpdir(), 'causelog-import-'));
afterAll(() => rmSync(folder, { recursive: true }));

function file(name: string, content: string | Buffer) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

async function imported(input: string | Buffer, ...args: string[]) {
  const { code, stdout, stderr } = await server.cli(['import', '--json', ...args], { input });
  await server.settled();
  const { files } = JSON.parse(stdout);
  return {
    code,
    stderr,
    files,
    ids: files.flatMap(({ sessions }: any) => sessions.map(({ session_id }: any) => session_id)),
  };
}

const session = (id: string) => server.get(`/api/v1/sessions/${id}`);

it('imports every format, and a second import changes nothing, gzipped or piped', async () => {
  const entries = Object.entries(samples);
  const first = await imported('', ...entries.map(([name, text]) => file(name, text)));
  expect(first.code).toBe(0);
  expect(first.files.map(({ format }: any) => format)).toEqual(Object.keys(samples));
  const stored = await Promise.all(first.ids.map(session));
  expect(stored.map(({ event_count }) => event_count)).toEqual(first.files.map(({ events }: any) => events));

  const zipped = entries.map(([name, text]) => file(`${name}.gz`, gzipSync(text.replaceAll('\n', '\r\n'))));
  const again = await imported(gzipSync(samples.react), ...zipped, '-');
  expect(new Set(again.ids)).toEqual(new Set(first.ids));
  const figures = ({ event_count, conflicts, missing_events }: any) => [event_count, conflicts, missing_events];
  expect((await Promise.all(first.ids.map(session))).map(figures)).toEqual(stored.map(figures));
});

it('tells why a tool was called and what came of it, with no invented durations', async () => {
  const { ids } = await imported(samples.react);
  const steps = `/api/v1/sessions/${ids[0]}/steps`;
  const why = await server.all(`${steps}/tool-2/why`);
  expect(why.map(({ kind, name, duration_ms }) => [kind, name, duration_ms])).toEqual([
    ['task', 'Which bean climbs?', null],
    ['llm', 'think', null],
    ['tool', 'Search', null],
  ]);
  expect((await server.all(`${steps}/tool-2/impact`)).map(({ name }) => name)).toEqual([
    'think',
    'Search',
    'think',
    'Finish',
  ]);
});

it('gives durations for times without a zone', async () => {
  const { ids, stderr } = await imported(samples.bracketed);
  expect(stderr).toMatch(/:1: note: .*--timezone/);
  const { nodes } = await server.get(`/api/v1/sessions/${ids[0]}/graph`);
  expect(nodes.find(({ name }: any) => name === 'probe').duration_ms).toBe(3000);
});

it('continues the session of a console that has grown, but not with a run that went another way', async () => {
  const turns = ['Count.', 'One.', 'Go on.', 'Two.', 'Go on.', 'Three. TERMINATE'].map((text, at) =>
    at % 2 ? said('bot', 'user', text) : said('user', 'bot', text),
  );
  const upTo = (count: number) => turns.slice(0, count).join('');
  const { ids } = await imported(upTo(2));
  for (const count of [4, 6, 6, 2]) expect((await imported(upTo(count))).ids).toEqual(ids);
  expect(await session(ids[0])).toMatchObject({
    llm_calls: 3,
    missing_events: 0,
    conflicts: 0,
    attributes: { stop_reason: 'terminate' },
  });
  const other = await imported(upTo(3) + said('bot', 'user', 'No.'));
  expect(other.ids).not.toEqual(ids);
  expect((await session(other.ids[0])).llm_calls).toBe(2);
});

it('reports unusable lines by number, imports the rest, and exits with 2', async () => {
  const path = file(
    'mixed.jsonl',
    `${jsonl({ session_id: 'kept', event_type: 'log' })}{"cut\n${jsonl({ session_id: 'kept', event_type: 'causelog.erased' })}`,
  );
  const { code, stdout, stderr } = await server.cli(['import', path]);
  expect(code).toBe(2);
  expect(stderr).toMatch(/mixed.jsonl:2: not valid JSON\n.*mixed.jsonl:3: .*service's own/);
  expect(stdout).toMatch(/1 session, 1 event, 2 problems\n {2}kept\n/);
});

it('exits with 1 if a file is missing, damaged or unknown, and still imports the others', async () => {
  const paths = [
    join(folder, 'absent'),
    file('cut.gz', gzipSync(samples.react).subarray(0, 60)),
    file('prose', 'Dear diary'),
    folder,
  ];
  const { code, files } = await imported('', ...paths, file('good', jsonl(chat)));
  expect(code).toBe(1);
  expect(files.map(({ complete, problems }: any) => [complete, problems[0]?.message])).toEqual([
    [false, expect.stringContaining('no such file')],
    [false, expect.stringContaining('cannot be unzipped')],
    [false, expect.stringContaining('not recognised')],
    [false, expect.stringContaining('directory')],
    [true, undefined],
  ]);
});

it('names a wrong key or an absent server, and claims no events', async () => {
  const absent = { CAUSELOG_URL: `http://127.0.0.1:${await freePort()}` };
  for (const [env, cause] of [
    [{ CAUSELOG_API_KEY: 'wrong' }, /401/],
    [absent, /Cannot reach/],
  ] as const) {
    const { code, stdout, stderr } = await server.cli(['import'], { input: samples.messages, env });
    expect(code).toBe(1);
    expect(stderr).toMatch(cause);
    expect(stdout).toContain('0 events');
  }
});

it('prints events that import as the source would, with no key and no control sequences', async () => {
  const content = 'Wipe\x1b[2J\x9b2J\u202e the screen';
  const input = jsonl([{ role: 'user', content }]);
  const dry = await server.cli(['import', '--dry-run'], { input, env: { CAUSELOG_API_KEY: '' } });
  const real = await server.cli(['import'], { input });
  expect(dry.code).toBe(0);
  expect(dry.stdout + dry.stderr + real.stdout + real.stderr).not.toMatch(/[\x1b\x9b\u202e]/);
  const { ids } = await imported(dry.stdout);
  expect(real.stdout).toContain(ids[0]);
  expect(await session(ids[0])).toMatchObject({ objective: content, conflicts: 0 });
});

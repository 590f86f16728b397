import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  agentRunner,
  builtClient,
  clientFolder,
  recorded,
  run,
  temporaryFolder,
} from '../../clients/typescript/test/built.js';
import { listen } from '../../clients/typescript/test/scripted-model.js';
import { useServer } from '../support/server.js';

const server = useServer();
const clientUrl = await builtClient();
const runAgent = agentRunner(clientUrl);
const settings = () => ({ CAUSELOG_URL: server.url, CAUSELOG_API_KEY: server.key });
const agent = (program, env = {}) => runAgent(program, { ...settings(), ...env });
const inSession = (id, body) =>
  `await causelog.session({ session_id: '${id}', name: 'goal' }, async () => { ${body} });`;
const KEY = `sk-${'FAKE0fake'.repeat(5)}`;

/** A proxy in front of the server, which can be shut. */
async function gate({ isOpen = false, maxBytes = Infinity } = {}) {
  const state = { isOpen, bodies: [] };
  const proxy = await listen(async (body, request, response) => {
    state.bodies.push(String(body));
    if (!state.isOpen || body.length > maxBytes) return response.writeHead(state.isOpen ? 413 : 503).end();
    const headers = { authorization: request.headers.authorization, 'content-type': request.headers['content-type'] };
    const answer = await fetch(server.url + request.url, { method: 'POST', headers, body });
    response.writeHead(answer.status).end(await answer.text());
  });
  onTestFinished(proxy.close);
  const spill = temporaryFolder();
  const spilled = () =>
    readdirSync(spill, { recursive: true })
      .filter((name) => name.endsWith('.jsonl'))
      .map((name) => join(spill, name));
  return Object.assign(state, { spilled, env: { CAUSELOG_URL: proxy.url, CAUSELOG_SPILL_DIR: spill } });
}

describe('recording', () => {
  it('keeps concurrent branches apart, and passes on results and errors', async () => {
    const { stdout, stderr } = await agent(`
      import { setTimeout as sleep } from 'node:timers/promises';
      const add = causelog.wrap('tool', function add(a, b) { return a + b; });
      await causelog.session({ session_id: 'tree', name: 'goal', agent: 'planner' }, async () => {
        await Promise.all([
          causelog.task('slow', async () => { await sleep(30); console.log(add(1, 2)); }),
          causelog.task({ name: 'quick', agent: 'helper' }, async () => {
            await sleep(1);
            const messages = [{ role: 'user', content: 'é😀\\0' }];
            causelog.llm({ name: 'ask', messages }, (call) => {
              messages[0].content = 'changed afterwards';
              call.set({ input_tokens: 7, output_tokens: 2 });
            });
            causelog.event('thought', { output: 'hm' });
            await causelog.tool('fail', async () => { throw new RangeError('no'); }).catch((e) => console.log(e.name));
          }),
        ]);
      });`);
    expect({ stdout, stderr }).toEqual({ stdout: 'RangeError\n3\n', stderr: '' });
    const { session, steps, events, nodes } = await recorded(server, 'tree');
    expect(steps).toEqual([
      'llm ask ok < quick',
      'task quick ok <',
      'task slow ok <',
      'tool add ok < slow',
      'tool fail error < quick',
    ]);
    expect(session).toMatchObject({ objective: 'goal', status: 'ok', input_tokens: 7, missing_events: 0 });
    expect(events.map((event) => event.seq)).toEqual([...Array(13).keys()]);
    expect(nodes.find((node) => node.name === 'slow').duration_ms).toBeGreaterThan(25);
    expect(nodes.find((node) => node.name === 'ask').agent).toBe('helper');
    expect(events.find((event) => event.messages).messages).toMatchObject([{ role: 'user', content: 'é😀\0' }]);
    expect(events.find((event) => event.name === 'add').input).toBe('[1,2]');
    expect(events.find((event) => event.error_type)).toMatchObject({ error_type: 'RangeError', error_message: 'no' });
  });

  it('follows a run into a worker thread, a subprocess and another session', async () => {
    const child = join(temporaryFolder(), 'child.mjs');
    writeFileSync(child, `import * as causelog from '${clientUrl}'; causelog.tool(process.argv[2], () => 1);`);
    await agent(`
      import { execFileSync } from 'node:child_process';
      import { once } from 'node:events';
      import { Worker } from 'node:worker_threads';
      ${inSession(
        'outer',
        `await causelog.task('spread', async () => {
          execFileSync(process.execPath, ['${child}', 'process'], { env: causelog.env() });
          await once(new Worker('${child}', { argv: ['thread'], execArgv: [], env: causelog.env() }), 'exit');
          causelog.session({ session_id: 'inner' }, () => causelog.task('delegated', () => {}));
          globalThis.saved = JSON.stringify(causelog.context());
        });`,
      )}
      causelog.resume(saved, () => causelog.tool('later', () => {}));`);
    const { steps, events, session } = await recorded(server, 'outer');
    expect(steps).toEqual([
      'task spread ok <',
      'tool later ok < spread',
      'tool process ok < spread',
      'tool thread ok < spread',
    ]);
    expect(new Set(events.map((event) => event.producer_id)).size).toBe(3);
    expect(session.missing_events).toBe(0);
    expect((await recorded(server, 'inner')).events[1]).toMatchObject({
      context_trace_id: 'outer',
      causes: [{ kind: 'triggered_by', session_id: 'outer', step_id: events[1].step_id }],
    });
  });

  it('shows a step that blocks the thread for ever', async () => {
    void agent(
      inSession('hang', `causelog.tool('stuck', () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0));`),
    );
    await expect
      .poll(async () => (await recorded(server, 'hang')).steps, { timeout: 30_000 })
      .toEqual(['tool stuck running <']);
  });

  it.each([
    ['process.exit(3)', 3],
    ['throw new Error("crash")', 1],
  ])('delivers everything after %s, in a session of its own', async (ending, exitCode) => {
    const { code, stdout } = await agent(`
      causelog.tool('first', () => console.log(causelog.context().session_id));
      process.on('exit', () => causelog.tool('last', () => {}));
      ${ending}`);
    expect(code).toBe(exitCode);
    const { session, steps } = await recorded(server, stdout.trim());
    expect(session.status).toBe('error');
    expect(steps).toEqual(['tool first ok <', 'tool last ok <']);
  });

  it('throws nothing at the agent, and counts what it cannot record', async () => {
    const { code } = await agent(
      inSession(
        'odd',
        `const loop = { big: 1n }; loop.self = loop;
        causelog.tool({ name: 'cycle', input: loop }, () => Symbol('s'));
        causelog.event('log', { get output() { throw new Error('getter'); } });
        causelog.event('log', { output: 'x'.repeat(2 ** 24 + 1) });
        causelog.event('log', { input_tokens: -1 });
        causelog.event('log', { causes: 'nonsense' });
        causelog.event('log', { output: 'y'.repeat(2 ** 22) });`,
      ),
    );
    expect(code).toBe(0);
    const { session, events } = await recorded(server, 'odd');
    expect(session.missing_events).toBe(4);
    expect(events[1].input).toContain('[Circular');
    expect(events.some((event) => event.output?.length === 2 ** 22)).toBe(true);
  });

  it('records nothing when disabled', async () => {
    const proxy = await gate();
    const { stdout } = await agent(`console.log(causelog.tool('t', () => 5))`, {
      ...proxy.env,
      CAUSELOG_DISABLED: '1',
    });
    expect([stdout, proxy.bodies, proxy.spilled()]).toEqual(['5\n', [], []]);
  });
});

describe('an outage', () => {
  it('leaves private, redacted files, which a later process with the same key sends', async () => {
    const proxy = await gate();
    const { code, stderr } = await agent(
      `causelog.addSecret('open "sesame"');
      ${inSession('spilt', `causelog.tool({ name: 't', input: { say: 'open "sesame"' }, attributes: { password: 'hunter' } }, () => '${KEY}');`)}`,
      proxy.env,
    );
    expect(code).toBe(0);
    expect(stderr).toMatch(/^causelog: cannot deliver.* 503\n$/);
    const [file] = proxy.spilled();
    expect([statSync(file).mode & 0o777, statSync(join(file, '..')).mode & 0o777]).toEqual([0o600, 0o700]);
    expect(readFileSync(file, 'utf8') + proxy.bodies.join()).not.toMatch(/sesame|hunter|FAKE/);

    proxy.isOpen = true;
    proxy.bodies.length = 0;
    await agent(inSession('stranger', ''), { ...proxy.env, CAUSELOG_API_KEY: 'the key of another project' });
    expect(proxy.bodies.join()).not.toContain('spilt');
    await agent(inSession('next', ''), proxy.env);
    const { session, events } = await recorded(server, 'spilt');
    expect(session).toMatchObject({ event_count: 4, missing_events: 0 });
    expect([events[1].input, events[2].output]).toEqual(['{"say":"[REDACTED:secret]"}', '[REDACTED:openai_key]']);
    expect(proxy.spilled()).not.toContain(file);
  });

  it('is caught up on by the same process', async () => {
    const proxy = await gate();
    void agent(`${inSession('patient', `causelog.tool('t', () => 1);`)} setInterval(() => {}, 1000);`, proxy.env);
    await expect.poll(proxy.spilled, { timeout: 30_000 }).not.toEqual([]);
    proxy.isOpen = true;
    await expect.poll(proxy.spilled, { timeout: 30_000 }).toEqual([]);
    expect((await recorded(server, 'patient')).session).toMatchObject({ event_count: 4, missing_events: 0 });
  });

  it('fills no more than the limit, and what is lost at the end shows as missing', async () => {
    const proxy = await gate();
    await agent(
      `causelog.configure({ maxSpillBytes: 600_000 });
      ${inSession('full', `for (let n = 0; n < 198; n++) causelog.event('log', { output: 'x'.repeat(10_000) });`)}`,
      proxy.env,
    );
    expect(proxy.spilled().reduce((sum, file) => sum + statSync(file).size, 0)).toBeLessThan(601_000);
    proxy.isOpen = true;
    await agent(inSession('after', ''), proxy.env);
    const { session, events } = await recorded(server, 'full');
    expect(session.missing_events).toBeGreaterThan(100);
    expect(session.missing_events).toBe(200 - (events.length - 1));
    expect(events.at(-1).attributes).toEqual({ dropped_events: String(session.missing_events) });
  });
});

it('counts what a burst pushes out of a full queue', async () => {
  await agent(`causelog.configure({ maxQueueBytes: 1 });
    ${inSession('burst', `for (let n = 0; n < 998; n++) causelog.event('log', { output: 'x'.repeat(10_000) });`)}`);
  const { session, events } = await recorded(server, 'burst');
  const reports = events.filter((event) => event.attributes.dropped_events);
  expect(session.missing_events).toBeGreaterThan(0);
  expect(session.missing_events).toBe(1000 - (events.length - reports.length));
  expect(reports.reduce((sum, event) => sum + Number(event.attributes.dropped_events), 0)).toBe(session.missing_events);
});

it('sends smaller batches through a proxy that refuses large ones', async () => {
  const proxy = await gate({ isOpen: true, maxBytes: 2000 });
  const program = inSession('narrow', `for (let n = 0; n < 20; n++) causelog.event('log');`);
  const { stdout } = await agent(`${program} console.log(await causelog.flush());`, proxy.env);
  expect(stdout).toBe('true\n');
  expect((await recorded(server, 'narrow')).session).toMatchObject({ event_count: 22, missing_events: 0 });
});

it("installs alone from its tarball, and runs its README's first example", async () => {
  const cwd = temporaryFolder();
  const { stdout: tarball } = await run('npm', ['pack', '--ignore-scripts', '--silent', clientFolder], { cwd });
  writeFileSync(join(cwd, 'package.json'), '{}');
  await run('npm', ['install', '--offline', '--no-audit', `./${tarball.trim()}`], { cwd });
  expect(readdirSync(join(cwd, 'node_modules')).filter((name) => !name.startsWith('.'))).toEqual(['@causelog']);
  const [, example] = /```js\n(.*?)```/s.exec(readFileSync(join(clientFolder, 'README.md'), 'utf8'));
  writeFileSync(join(cwd, 'agent.mjs'), example);
  const { stdout } = await run(process.execPath, ['agent.mjs'], {
    cwd,
    env: { ...settings(), CAUSELOG_SPILL_DIR: cwd },
  });
  expect((await recorded(server, stdout.trim())).steps).toEqual([
    'task Check the weather ok <',
    'tool forecast ok < Check the weather',
  ]);
});

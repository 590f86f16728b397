import { describe, expect, test } from 'vitest';
import { formatTime } from '#lib/events';
import { read } from './read.js';
import { framed, said, samples, section } from './samples.js';

const cause = (kind, { step_id }) => [{ kind, step_id }];

describe('Thought/Action/Observation text', () => {
  test('becomes a chain of model turns and tools, with no times', async () => {
    const result = await read(samples.react);
    const [turns, tools] = [result.steps('llm'), result.steps('tool')];
    expect(result.of('session.started')).toMatchObject([
      { name: 'Which bean climbs?', attributes: { correct_answer: 'Runner' } },
    ]);
    expect(tools).toMatchObject([
      {
        name: 'Search',
        input: 'beens',
        status: 'error',
        error_type: 'not_found',
        parent_step_id: turns[0].step_id,
      },
      { status: 'ok', output: 'Runner beans climb.\nQuestion: is a heading on this page\nAction: is another' },
      { name: 'Finish', input: 'Runner' },
    ]);
    expect(turns[1].causes).toEqual(cause('depends_on', tools[0]));
    expect(result.of('session.ended')).toMatchObject([{ status: 'ok', output: 'Runner' }]);
    expect(result.events.filter((event) => 'timestamp' in event || 'started_at' in event)).toEqual([]);
  });

  test('an episode that broke off is not joined to the next', async () => {
    const broken = 'Question: First?\nThought 1: Hm.\nAction 1: Search[a]\nObservation 1: b\n';
    const result = await read(broken + samples.react + broken + 'Question: Last?');
    expect(result.of('session.started').map(({ name }) => name)).toEqual([
      'First?',
      'Which bean climbs?',
      'First?',
      'Last?',
    ]);
  });

  test('a reflection retries the failed trial, and the attempt that it quotes is not counted again', async () => {
    const attempt = 'Thought 1: Guess.\nAction 1: Finish[Broad]\nObservation 1: Answer is INCORRECT\n';
    const note =
      'You have attempted to answer the following question before and failed. Below is the last trial you attempted to answer the question.';
    const trial = (number, outcome) =>
      `${'#'.repeat(40)}\nBEGIN TRIAL ${number}\n${'#'.repeat(39)}\n------ BEGIN ${outcome} AGENTS ------\n\n`;
    const result = await read(
      `${trial(1, 'INCORRECT')}Question: Which?\n${attempt}Correct answer: Runner\n` +
        `${trial(2, 'HALTED')}Question: Which?${note}\nQuestion: Which?\n${attempt}(END PREVIOUS TRIAL)\nThought 1: Again.\nAction 1: Search[x]\n`,
    );
    expect(result.problems).toEqual([]);
    expect(result.of('session.started')).toMatchObject(
      [1, 2].map((n) => ({ name: 'Which?', attributes: { trial: String(n) } })),
    );
    expect(result.of('session.ended').map(({ error_type }) => error_type)).toEqual(['wrong_result', 'halted']);
    expect(result.steps('tool').map(({ status }) => status)).toEqual(['ok', 'cancelled']);
    expect(result.steps('task')[1].causes).toMatchObject([{ kind: 'retry_of', session_id: result.sessions[0] }]);
  });

  test.each([
    ['labelled', 'Action: clock\nAction Input: now\nObservation: noon\nThought: Known.'],
    ['coloured', 'Action: clock\nAction Input: now\x1b[0m\x1b[36;1m\x1b[1;3mnoon\x1b[0m\x1b[32;1m\x1b[1;3m Known.'],
    ['as JSON', 'Action:\n```\n{"action": "clock", "action_input": "now"}\n```\nObservation: noon\nThought: Known.'],
  ])("LangChain's chains, %s", async (_how, steps) => {
    const chain = `> Entering new AgentExecutor chain...\n Ask.\n${steps}\nFinal Answer: Noon\n\n> Finished chain.\n{'input': 'Time?'}\n`;
    const result = await read(chain + chain);
    expect(result.problems).toEqual([]);
    expect(result.steps('tool')).toMatchObject([1, 2].map(() => ({ name: 'clock', input: 'now', output: 'noon' })));
    expect(result.of('thought').map(({ output }) => output)).toEqual(['Ask.', 'Known.', 'Ask.', 'Known.']);
    expect(result.of('session.started')[1].name).toBe('Time?');
    expect(result.of('session.ended')[1].output).toBe('Noon');
  });

  test('no-break spaces from a web page hide no label', async () => {
    expect((await read(samples.react.replaceAll(' ', '\u00a0'))).events).toEqual((await read(samples.react)).events);
  });

  test('lines outside any episode are reported', async () => {
    expect((await read(`$ python run.py\n${samples.react}stray\n`)).problems.map(({ line }) => line)).toEqual([1, 16]);
  });
});

describe('bracketed lines', () => {
  test('times without a zone give durations but no timestamps, and say so', async () => {
    const result = await read(samples.bracketed);
    expect(result.events.filter((event) => 'timestamp' in event)).toEqual([]);
    expect(result.of('tool.ended')[0].monotonic_ns - result.of('tool.started')[0].monotonic_ns).toBe(3_000_000_000n);
    expect(result.notices).toMatchObject([{ line: 1, message: expect.stringContaining('--timezone') }]);
    expect(result.steps('tool')).toMatchObject([
      { name: 'probe', input: '{"bed": 1}', output: '31% moisture' },
      { name: 'finish_task' },
    ]);
    expect(result.of('session.ended')).toMatchObject([{ output: 'Dry' }]);
  });

  test('a named zone places them, through the hour that comes twice', async () => {
    const text = ['02:50', '02:10'].map((time) => `[2026-10-25 ${time}:00 THINK] Hm.\n`).join('');
    const result = await read(text, { timeZone: 'Europe/Berlin' });
    const times = result.of('thought').map(({ timestamp }) => formatTime(timestamp));
    expect(times).toEqual(['2026-10-25T00:50:00.000000Z', '2026-10-25T01:10:00.000000Z']);
  });

  test('each task is a session, and a line with an ambiguous date is reported', async () => {
    const result = await read(`${samples.bracketed}[04/05/2026 08:01:00 THINK] When?\n${samples.bracketed}`);
    expect(result.sessions).toHaveLength(2);
    expect(result.problems).toMatchObject([{ line: 6 }]);
  });

  test('a story on one line', async () => {
    const result = await read('[THINK] Try it. [ACTION] probe("bed 9") [OBSERVATION] Error: no such bed');
    expect(result.steps('tool')).toMatchObject([{ name: 'probe', input: '"bed 9"', status: 'error' }]);
  });
});

describe("BabyAGI's console", () => {
  test('a task descends from the one after which it was first listed, whatever its number', async () => {
    const result = await read(samples.babyagi);
    const [plan, dig, sow] = result.steps('task');
    expect(plan).not.toHaveProperty('parent_step_id');
    expect(dig).toMatchObject({ name: 'Dig', output: 'Dug.', parent_step_id: plan.step_id });
    expect(sow).toMatchObject({ parent_step_id: plan.step_id, attributes: { inferred: 'true', source_id: '3' } });
    expect(result.of('plan.declared')[2].attributes.dropped).toBe('["Ask the neighbour"]');
    expect(result.of('session.started')[0].name).toBe('Grow beans');
    expect((await read(samples.babyagi + samples.babyagi)).sessions).toHaveLength(2);
  });

  test("the original script's prompts are model calls, and the tasks that they create are no guess", async () => {
    const result = await read(
      section('CONFIGURATION', 'Name  : Bean\nMode  : alone\nLLM   : small') +
        section('OBJECTIVE', 'Grow beans\n\nInitial task: Plan') +
        section('TASK LIST', ' • Plan') +
        section('NEXT TASK', 'Plan') +
        section('TASK RESULT', 'Planned.') +
        '\n*****TASK CREATION AGENT PROMPT****\nWhat next?\n\n****TASK CREATION AGENT RESPONSE****\n1. Dig!\n\n' +
        "Adding new tasks to task_storage\n{'task_name': 'Dig', 'task_id': 2}\n" +
        section('TASK LIST', ' • Dig') +
        section('NEXT TASK', 'Dig') +
        section('TASK RESULT', 'Dug.') +
        '\n****TASK PRIORITIZATION AGENT RESPONSE****\n\nDone.\n',
    );
    expect(result.steps('llm')[1]).toMatchObject({
      name: 'task creation',
      input: 'What next?',
      output: '1. Dig!',
      model_requested: 'small',
    });
    expect(result.steps('task')[1]).toMatchObject({ name: 'Dig', output: 'Dug.', parent_step_id: 'task-1' });
    expect(result.steps('task')[1].attributes).not.toHaveProperty('inferred');
    expect(result.of('session.ended')[0].attributes.stop_reason).toBe('finished');
  });

  test("BabyCat's dependencies are edges, and a log cut within a task leaves the session running", async () => {
    const result = await read(
      section(
        'TASK LIST',
        '1: Dig [incomplete] [web-search] \n2: Sow [incomplete] [text-completion] <dependencies: #1>',
      ) +
        section('NEXT TASK', '1: Dig [web-search]\nTask Output:\nDug.') +
        section('NEXT TASK', '2: Sow [text-completion]'),
    );
    const [dig, sow] = result.steps('task');
    expect(dig).toMatchObject({ name: 'Dig', output: 'Dug.' });
    expect(sow.causes).toEqual(cause('depends_on', dig));
    expect(result.of('session.ended')).toEqual([]);
  });
});

describe("AutoGen's consoles", () => {
  test.each([
    ['with', samples['autogen-console']],
    ['without', samples['autogen-console'].replace(/\x1b\[\d+m/g, '')],
  ])('0.2, %s colours', async (_colours, text) => {
    const result = await read(text);
    const turns = result.steps('llm');
    const [tool] = result.steps('tool');
    expect(turns.map(({ agent }) => agent)).toEqual(['gardener', 'gardener', 'gardener']);
    expect(tool).toMatchObject({
      name: 'water',
      input: '{"bed": 9}',
      status: 'error',
      output: expect.stringMatching(/-\nbeds: 1$/),
    });
    expect(turns[1].causes).toEqual(cause('depends_on', tool));
    expect(result.steps('step')).toMatchObject([
      { input: 'print(beds)\n', status: 'error', parent_step_id: turns[1].step_id },
    ]);
    expect(result.of('session.ended')[0].attributes.stop_reason).toBe('terminate');
  });

  test('what a person typed is no model call, and old function calls are matched by name', async () => {
    const result = await read(
      said('Ann', 'bot', 'Hello') +
        said('bot', 'Ann', framed('Suggested function Call: wave', 'Arguments: \n{}')) +
        said('Ann', 'bot', framed('Response from calling function "wave"', 'waved')) +
        "Replying as Ann. Provide feedback to bot. Press enter to skip and use auto-reply, or type 'exit' to end the conversation: " +
        said('Ann', 'bot', 'Thanks'),
    );
    expect(result.steps('llm')).toHaveLength(1);
    expect(result.steps('tool')).toMatchObject([{ name: 'wave', output: 'waved' }]);
    expect(result.of('message').at(-1)).toMatchObject({
      agent: 'Ann',
      output: 'Thanks',
      attributes: { role: 'human' },
    });
  });

  test.each([
    ['typed', samples['agentchat-console']],
    ['untyped', samples['agentchat-console'].replace(/\w+ \((\w+)\) -/g, '$1 -')],
  ])('0.4 and later, with %s headers', async (_headers, text) => {
    const result = await read(text);
    expect(result.steps('llm')).toMatchObject([{ agent: 'gardener', input_tokens: 40, output_tokens: 5 }]);
    expect(result.steps('tool')).toMatchObject([{ name: 'water', output: "can't\nwater", status: 'error' }]);
    expect(result.of('session.ended')[0].attributes.stop_reason).toBe('Maximum number of turns 1 reached.');
  });
});

export const jsonl = (...values) => values.map((value) => `${JSON.stringify(value)}\n`).join('');

const RULE = '-'.repeat(80);
export const said = (from, to, text) => `\x1b[33m${from}\x1b[0m (to ${to}):\n\n${text}\n\n${RULE}\n`;
export const framed = (title, text) => {
  const head = `***** ${title} *****`;
  return `\x1b[32m${head}\x1b[0m\n${text}\n\x1b[32m${'*'.repeat(head.length)}\x1b[0m`;
};
export const section = (title, text) => `\x1b[95m\x1b[1m\n*****${title}*****\n\x1b[0m\x1b[0m\n${text}\n`;

export const call = (id, name, args) => ({ id, type: 'function', function: { name, arguments: JSON.stringify(args) } });

export const chat = [
  { role: 'system', content: 'You look after a greenhouse.' },
  { role: 'user', content: 'Water beds 1 and 9, café side first.' },
  { role: 'assistant', content: null, tool_calls: [call('a', 'water', { bed: 1 }), call('b', 'water', { bed: 9 })] },
  { role: 'tool', tool_call_id: 'b', content: 'Error: there is no bed 9' },
  { role: 'tool', tool_call_id: 'a', content: 'watered' },
  { role: 'assistant', content: 'Bed 1 is watered. There is no bed 9.' },
];

export const audit = (second, event_type, fields = {}) => ({
  timestamp: `2026-05-04T08:00:${String(second).padStart(2, '0')}.250000`,
  session_id: 'garden',
  event_type,
  task: null,
  result: null,
  new_tasks: null,
  metadata: {},
  ...fields,
});

const stamp = (second) => `2026-05-04 08:00:${String(second).padStart(2, '0')}.000000`;
const logged = (second, source_name, event_name, state) => ({
  source_id: 1,
  source_name,
  event_name,
  json_state: JSON.stringify(state),
  timestamp: stamp(second),
  thread_id: 7,
});
export const completion = (second, message, fields = {}) => ({
  invocation_id: `i${second}`,
  client_id: 2,
  wrapper_id: 3,
  request: { model: 'asked', temperature: 0, messages: [{ role: 'user', content: 'Water bed 9.' }] },
  response:
    `ChatCompletion(id='c', choices=[Choice(finish_reason='stop', index=0, message=ChatCompletionMessage(${message}))], ` +
    "model='served', usage=CompletionUsage(completion_tokens=5, prompt_tokens=40, total_tokens=45))",
  is_cached: 0,
  cost: 0.5,
  start_time: stamp(second - 1),
  end_time: stamp(second),
  thread_id: 7,
  source_name: 'gardener',
  ...fields,
});

/** One small log of each format. */
export const samples = {
  causelog: jsonl(
    { session_id: 's', event_type: 'session.started', name: 'Water the beds', timestamp: '2026-05-04T08:00:00Z' },
    { session_id: 's', event_type: 'log', output: 'again' },
    { session_id: 's', event_type: 'log', output: 'again' },
  ),
  'audit-json': jsonl(
    audit(0, 'task_execution_start', {
      task: { task_id: 1, task_name: 'Plan' },
      metadata: { objective: 'Grow beans' },
    }),
    audit(2, 'task_execution_complete', { task: { task_id: 1, task_name: 'Plan' }, result: 'Dig, then sow' }),
    audit(3, 'task_creation_trigger', { task: { description: 'Plan' } }),
    audit(4, 'task_creation_complete', { new_tasks: [{ description: 'Dig.' }, { description: 'Sow' }] }),
    audit(5, 'task_execution_start', { task: { task_id: 1, task_name: 'Dig' } }),
    audit(6, 'task_execution_error', { task: { task_id: 1, task_name: 'Dig' }, metadata: { error: 'frozen ground' } }),
  ),
  bracketed: [
    '[2026-05-04 08:00:00 INFO] Agent Task: Check the soil.',
    '[2026-05-04 08:00:01 THINK] The probe will tell.',
    '[2026-05-04 08:00:01 ACTION] Using tool: probe, Input: {"bed": 1}',
    '[2026-05-04 08:00:04 OBSERVATION] 31% moisture',
    '[2026-05-04 08:00:05 ACTION] Using tool: finish_task, Input: {"answer": "Dry"}\n',
  ].join('\n'),
  react: [
    'Question: Which bean climbs?',
    'Thought 1: Look up beans.',
    'Action 1: Search[beens]',
    "Observation 1: Could not find beens. Similar: ['Bean']",
    'Thought 2: Mend the spelling.',
    'Action 2: Search[Bean]',
    'Observation 2: Runner beans climb.',
    'Question: is a heading on this page',
    'Action: is another',
    'Thought 3: That settles it.',
    'Action 3: Finish[Runner]',
    'Observation 3: Answer is CORRECT',
    'Correct answer: Runner\n\n',
  ].join('\n'),
  babyagi:
    section('OBJECTIVE', 'Grow beans') +
    section('TASK LIST', '1: Plan') +
    section('NEXT TASK', '1: Plan') +
    section('TASK RESULT', '1. Dig\n2. Sow') +
    section('TASK LIST', '2: Dig\n3: Sow the seeds\n4: Ask the neighbour') +
    section('NEXT TASK', '2: Dig') +
    section('TASK RESULT', 'Dug.') +
    section('TASK LIST', '3: Sow the seeds.\n4: Rake') +
    section('NEXT TASK', '3: Sow the seeds.') +
    section('TASK RESULT', 'Sown.') +
    section('TASK ENDING', ''),
  'autogen-console':
    said('user_proxy', 'gardener', 'Water bed 9.') +
    said('gardener', 'user_proxy', framed('Suggested tool call (a): water', 'Arguments: \n{"bed": 9}')) +
    '\x1b[35m\n>>>>>>>> EXECUTING FUNCTION water...\x1b[0m\n\x1b[33muser_proxy\x1b[0m (to gardener):\n\n' +
    said('user_proxy', 'gardener', framed('Response from calling tool (a)', `Error: no such bed\n${RULE}\nbeds: 1`)) +
    said('gardener', 'user_proxy', '```python\nprint(beds)\n```') +
    said('user_proxy', 'gardener', 'exitcode: 1 (execution failed)\nCode output: NameError') +
    said('gardener', 'user_proxy', 'There is no bed 9. TERMINATE'),
  'agentchat-console': [
    '---------- TextMessage (user) ----------',
    'Water bed 9.',
    '---------- ToolCallRequestEvent (gardener) ----------',
    `[FunctionCall(id='a', arguments='{"bed":9}', name='water')]`,
    '[Prompt tokens: 40, Completion tokens: 5]',
    '---------- ToolCallExecutionEvent (gardener) ----------',
    `[FunctionExecutionResult(content="can't\\nwater", name='water', call_id='a', is_error=True)]`,
    '---------- ToolCallSummaryMessage (gardener) ----------',
    "can't\nwater",
    '---------- Summary ----------',
    'Finish reason: Maximum number of turns 1 reached.\n',
  ].join('\n'),
  'autogen-log':
    'Started new session with Session ID: 5f0c\n' +
    jsonl(
      { id: 1, agent_name: 'gardener', agent_type: 'AssistantAgent', current_time: stamp(0), args: { key: 'hunter2' } },
      logged(1, 'gardener', 'received_message', { message: 'Water bed 9.', sender: 'proxy' }),
      completion(3, `content=None, tool_calls=[Call(id='a', function=Function(arguments='{"bed": 9}', name='water'))]`),
      logged(4, 'proxy', 'received_message', { message: { tool_calls: [call('a', 'water', {})] }, sender: 'gardener' }),
      logged(5, 'proxy', 'reply_func_executed', { reply_func_name: 'generate_function_call_reply', final: false }),
      logged(7, 'gardener', 'received_message', {
        message: { role: 'tool', tool_responses: [{ tool_call_id: 'a', content: 'Error: no such bed' }] },
        sender: 'proxy',
      }),
      completion(9, `content="I can't. prompt_tokens=999"`, { is_cached: 1 }),
    ),
  messages: `${JSON.stringify([{ task_id: 3, trial: 1, reward: 0, traj: chat }], null, 2)}\n`,
  otlp: jsonl({
    resourceSpans: [
      {
        scopeSpans: [
          {
            spans: [
              {
                traceId: 'ab'.repeat(16),
                spanId: 'cd'.repeat(8),
                name: 'water',
                startTimeUnixNano: '1777881600000000000',
                endTimeUnixNano: '1777881601000000000',
              },
            ],
          },
        ],
      },
    ],
  }),
};

import { now, readEvent } from '#lib/events';
import type { AuditEvent } from '#lib/events';
import { Random } from './random.js';

export const TEXT_BYTES = 600;

const WORDS =
  `the agent will search for a flight hotel invoice report customer order result price plan next step check file
  table query answer and with from into when because then total list page error retry user date city item value code`.split(
    /\s+/,
  );
const TOOLS = ['search', 'read_file', 'run_sql', 'send_mail', 'browse'];
const TASK_EVENTS = [
  'task.created',
  'task.started',
  'llm.started',
  'llm.ended',
  'tool.started',
  'tool.ended',
  'task.ended',
];

function prose(random: Random): string {
  const words: string[] = [];
  for (let length = 0; length <= TEXT_BYTES; length += words.at(-1)!.length + 1) {
    words.push(random.chance(0.1) ? String(random.below(1e5)) : random.pick(WORDS));
  }
  return words.join(' ').slice(0, TEXT_BYTES);
}

/** What event number `seq` of a session says. Tasks form a tree, and each makes a model call and a tool call. */
function turn(random: Random, seq: number): object {
  if (seq === 0)
    return { event_type: 'session.started', name: 'An objective', attributes: { objective_type: random.pick(TOOLS) } };
  const task = Math.floor((seq - 1) / TASK_EVENTS.length);
  const event_type = TASK_EVENTS[(seq - 1) % TASK_EVENTS.length]!;
  const step = { event_type, step_id: `${event_type.split('.')[0]}-${task}` };
  switch (event_type) {
    case 'task.created':
      return {
        ...step,
        name: `Task ${task}`,
        agent: `agent-${random.below(4)}`,
        parent_step_id: task > 0 ? `task-${random.below(task)}` : null,
      };
    case 'llm.started':
      return { ...step, parent_step_id: `task-${task}`, provider: 'acme', model_requested: `model-${random.below(3)}` };
    case 'llm.ended':
      return { ...step, input_tokens: 150, output_tokens: 50, cost_usd: 0.001 };
    case 'tool.started':
      return { ...step, parent_step_id: `task-${task}`, name: random.pick(TOOLS) };
    default:
      return { ...step, status: event_type === 'tool.ended' && random.chance(0.05) ? 'error' : null };
  }
}

/** Sessions that all run at once, each event with its own text. */
export function* interleaved(seed: number, events: number, sessions: number): Generator<AuditEvent> {
  const random = new Random(seed);
  const seqs = Array.from({ length: sessions }, () => 0);
  const hex = (): string =>
    random
      .below(2 ** 32)
      .toString(16)
      .padStart(8, '0');
  const start = now() - BigInt(events) * 1000n;
  for (let index = 0; index < events; index++) {
    const session = random.below(sessions);
    const seq = seqs[session]!++;
    const fields = turn(random, seq) as { event_type: string };
    yield readEvent({
      event_id: hex() + hex() + hex() + hex(),
      session_id: `session-${seed}-${session}`,
      timestamp: start + BigInt(index) * 1000n,
      producer_id: `producer-${session % 50}`,
      seq,
      monotonic_ns: index * 1e6,
      [fields.event_type.endsWith('.ended') ? 'output' : 'input']: prose(random),
      ...fields,
    });
  }
}

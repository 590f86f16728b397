import type { EventDraft, Micros } from '#lib/events';
import type { Answers, Script } from './scripts.js';

interface Task {
  step_id: string;
  name: string;
}

type Fields = Omit<EventDraft, 'event_id' | 'session_id' | 'event_type'>;

const MAX_ITERATIONS = 9;
const MAX_ATTEMPTS = 3;
const MODEL = 'demo-scripted-model';
const USD_PER_TOKEN = { input: 2.5e-6, output: 1e-5 };

/** BabyAGI's loop: take the next task, carry it out, create new ones, and put the queue in order. Its clock is simulated. */
export class DemoAgent {
  readonly events: EventDraft[] = [];
  elapsed: Micros = 0n;
  private queue: Task[] = [];
  private steps = 0;

  constructor(
    readonly session_id: string,
    private readonly script: Script,
  ) {}

  run(): this {
    const { objective, objective_type, answers } = this.script;
    this.emit('session.started', {
      name: objective,
      agent: 'demo',
      attributes: { objective_type, feature: 'demo', demo: 'true' },
    });
    this.create(Object.keys(answers)[0]!);
    let failed = 0;
    for (let turn = 0; turn < MAX_ITERATIONS && this.queue.length > 0; turn++) {
      if (!this.work(this.queue.shift()!)) failed++;
    }
    const [status, stop_reason] =
      this.queue.length > 0
        ? (['cancelled', 'max_iterations'] as const)
        : ([failed > 0 ? 'error' : 'ok', 'queue_empty'] as const);
    this.emit('session.ended', { status, attributes: { stop_reason } });
    return this;
  }

  private work({ step_id, name }: Task): boolean {
    const answers = this.script.answers[name]!;
    this.emit('task.selected', { step_id });
    this.emit('task.started', { step_id });
    this.ask(step_id, 'execution_agent', `Your task: ${name}`, `I will call ${answers.tool} with: ${answers.input}`);
    const observed = this.useTool(step_id, answers);
    const spawns = answers.spawns ?? [];
    this.ask(
      step_id,
      'task_creation_agent',
      `"${name}" gave: ${observed ?? 'an error'}\nWhat next?`,
      spawns.join('\n') || 'No new tasks.',
    );
    for (const next of spawns) this.create(next, step_id);
    if (spawns.length > 0 && this.queue.length > spawns.length) this.prioritise(step_id);
    this.emit('task.ended', { step_id, output: answers.result, status: observed === null ? 'error' : 'ok' });
    return observed !== null;
  }

  private create(name: string, parent_step_id?: string): void {
    const step_id = `task-${++this.steps}`;
    this.queue.push({ step_id, name });
    this.emit('task.created', { step_id, parent_step_id, name, agent: 'execution_agent' });
  }

  /** The scripted model likes short tasks first. */
  private prioritise(parent_step_id: string): void {
    const before = this.queue;
    this.queue = before.toSorted((a, b) => a.name.length - b.name.length);
    const list = (tasks: Task[]): string => tasks.map((task, at) => `${at + 1}. ${task.name}`).join('\n');
    const ids = (tasks: Task[]): string => JSON.stringify(tasks.map((task) => task.step_id));
    this.ask(parent_step_id, 'prioritization_agent', `Put these in order:\n${list(before)}`, list(this.queue));
    this.emit('queue.reordered', {
      parent_step_id,
      attributes: { queue_before: ids(before), queue_after: ids(this.queue) },
    });
  }

  private ask(parent_step_id: string, agent: string, prompt: string, output: string): void {
    const step_id = `llm-${++this.steps}`;
    const system = `You are the ${agent.replaceAll('_', ' ')} of a team whose objective is: ${this.script.objective}`;
    const messages = [
      { role: 'system', content: system },
      { role: 'user', content: prompt },
    ];
    this.emit('llm.started', {
      step_id,
      parent_step_id,
      agent,
      name: agent,
      messages,
      provider: 'demo',
      model_requested: MODEL,
    });
    const [input_tokens, output_tokens] = [Math.ceil((system + prompt).length / 4), Math.ceil(output.length / 4)];
    this.wait(350 + 22 * output_tokens);
    const cost_usd = input_tokens * USD_PER_TOKEN.input + output_tokens * USD_PER_TOKEN.output;
    this.emit('llm.ended', { step_id, output, model_served: MODEL, input_tokens, output_tokens, cost_usd });
  }

  /** Null if every attempt failed. */
  private useTool(parent_step_id: string, { tool, input, outcomes }: Answers): string | null {
    let causes: EventDraft['causes'] = [];
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const step_id = `tool-${++this.steps}`;
      const outcome = outcomes[attempt] ?? outcomes.at(-1)!;
      this.emit('tool.started', { step_id, parent_step_id, name: tool, input, causes });
      if (typeof outcome === 'string') {
        this.wait(200 + 9 * outcome.length);
        this.emit('tool.ended', { step_id, output: outcome });
        return outcome;
      }
      this.wait(outcome.error === 'timeout' ? 8000 : 120);
      this.emit('tool.ended', { step_id, status: 'error', error_type: outcome.error, error_message: outcome.message });
      causes = [{ kind: 'retry_of', step_id }];
    }
    return null;
  }

  private wait(millis: number): void {
    this.elapsed += BigInt(millis * 1000);
  }

  private emit(event_type: string, fields: Fields): void {
    const { session_id } = this;
    const seq = this.events.length;
    this.wait(2);
    this.events.push({
      event_id: `e${seq}`,
      session_id,
      event_type,
      timestamp: this.elapsed,
      producer_id: 'demo',
      seq,
      ...fields,
    });
  }
}

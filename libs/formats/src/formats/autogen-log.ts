import type { Micros } from '#lib/events';
import { redactText } from '#lib/redaction';
import { codeIn } from '../conversation.js';
import type { Context, Format, JsonRecord, Line, Reader } from '../format.js';
import { recordsOnLine } from '../json-records.js';
import { failure, isCodeResult, toolOutcome } from '../outcomes.js';
import { Unusable } from '../output.js';
import { parseRepr } from '../python.js';
import { NamedRun, causedBy } from '../run.js';
import type { Details } from '../run.js';
import { Times } from '../times.js';
import { promptMessages, saidIn, turnOf, usageOf } from '../turns.js';
import type { Call, Turn } from '../turns.js';
import {
  attributesOf,
  canonicalJson,
  digest,
  fieldsOf,
  isFields,
  jsonIn,
  listOf,
  numberOf,
  textOf,
} from '../values.js';
import type { Fields } from '../values.js';

const NAME = 'autogen-log';
const SESSION_START = /^Started new session with Session ID: (\S+)$/;
const PARAMETERS = ['temperature', 'top_p', 'max_tokens', 'seed', 'stop', 'tool_choice', 'response_format', 'stream'];

type Timed = Details & { timestamp: Micros };
type Asked = Call & { askedBy: string; step?: string };

const decoded = (value: unknown): unknown => jsonIn(value) ?? value;
const sameJson = (a: unknown, b: unknown): boolean => canonicalJson(decoded(a)) === canonicalJson(decoded(b));

/** The logger records no parents, and names no tools: both follow from the order of its records. */
class LoggedSession {
  private started = false;
  private time: Micros | undefined;
  private last: string[] = [];
  private attempt: { invocation: unknown; step: string } | undefined;
  private asked: Asked[] = [];
  private readonly received = new Map<string | undefined, Turn>();
  private coder: string | undefined;
  private answer: string | undefined;

  constructor(private readonly run: NamedRun) {}

  read(line: number, record: Fields, times: Times): void {
    const stamp = record.end_time ?? record.timestamp ?? record.current_time;
    if (stamp == null) throw new Unusable("not a record of AutoGen's runtime log: it has no time");
    const base = { timestamp: times.read(stamp).time, agent: textOf(record.source_name ?? record.agent_name) };
    const state = fieldsOf(decoded(record.json_state));
    if ('invocation_id' in record) {
      const started_at = record.start_time == null ? undefined : times.read(record.start_time).time;
      this.completion(line, record, { ...base, started_at });
    } else if ('input_args' in record) this.functionUse(line, record, base);
    else if (record.event_name === 'received_message') this.message(line, state, base);
    else if (record.event_name === 'reply_func_executed') this.replyFunction(line, state, base);
    else if ('event_name' in record)
      this.run.add(line, 'log', { ...base, name: textOf(record.event_name), output: textOf(record.json_state) });
    // The arguments of new agents, wrappers and clients are left out: they hold the API key.
    else if ('agent_type' in record)
      this.run.add(line, 'log', { ...base, name: 'new_agent', output: textOf(record.agent_type) });
    else if (!('wrapper_id' in record)) throw new Unusable("not a record of AutoGen's runtime log");
    this.time = base.timestamp;
  }

  loggerError(line: number, text: string): void {
    this.run.add(line, 'log', { timestamp: this.time, name: 'logger_error', output: text });
    if (text.includes('chat completion')) this.run.problem(line, 'the logger lost a model call here');
  }

  close(): void {
    this.run.close({ output: this.answer });
  }

  /** A tool may hold a chat of its own. */
  private get within(): string | undefined {
    return this.asked.findLast(({ step }) => step)?.step;
  }

  private completion(line: number, record: Fields, base: Timed): void {
    const request = fieldsOf(decoded(record.request));
    const printed = textOf(record.response) ?? '';
    const response = fieldsOf(decoded(record.response) === printed ? parseRepr(printed) : decoded(record.response));
    const choice = fieldsOf(listOf(response.choices)[0]);
    const turn = turnOf({ role: 'assistant', ...fieldsOf(choice.message) }, line);
    const failed = !/^\s*(\{|[\w.]+\()/.test(printed);
    if (!failed && !('choices' in response))
      this.run.problem(line, "the model's response cannot be read, so its tokens are unknown");
    const step_id = this.run.step('llm', base.timestamp);
    const retried = this.attempt?.invocation === record.invocation_id ? this.attempt?.step : undefined;
    const parameters = Object.fromEntries(PARAMETERS.map((key) => [`param.${key}`, request[key]]));
    this.run.add(line, 'llm.ended', {
      ...base,
      ...usageOf(response.usage),
      ...(failed ? failure('api_error', printed) : { output: 'choices' in response ? saidIn(turn) : printed }),
      step_id,
      parent_step_id: this.within,
      causes: retried ? causedBy('retry_of', retried) : causedBy('depends_on', ...this.last),
      name: 'reply',
      messages: listOf(request.messages).flatMap((message) => promptMessages(turnOf(fieldsOf(message), line))),
      model_requested: textOf(request.model),
      model_served: textOf(response.model),
      // AutoGen writes 0 when it does not know the price.
      cost_usd: numberOf(record.cost) || undefined,
      attributes: attributesOf({
        ...parameters,
        finish_reason: choice.finish_reason,
        cache_hit: Number(record.is_cached) === 1 || null,
      }),
    });
    this.attempt = { invocation: record.invocation_id, step: step_id };
    this.last = [step_id];
    if (codeIn(turn.text)) this.coder = step_id;
    this.answer = turn.text ?? this.answer;
    // A call that a person turned down is never run.
    if (turn.calls.length > 0)
      this.asked = [
        ...this.asked.filter(({ step }) => step),
        ...turn.calls.map((call) => ({ ...call, askedBy: step_id })),
      ];
  }

  private message(line: number, state: Fields, { timestamp, agent: recipient }: Timed): void {
    const turn = turnOf(
      { role: 'user', ...(isFields(state.message) ? state.message : { content: state.message }) },
      line,
    );
    const agent = textOf(state.sender);
    if (!this.started)
      this.run.start(
        line,
        { timestamp, name: turn.text?.trim(), agent: recipient },
        { step_id: this.run.step('task', timestamp) },
      );
    this.started = true;
    // A tool that raises is logged nowhere else.
    for (const result of turn.results) {
      const call = this.asked.find(({ id, name }) => (id === undefined ? name === result.name : id === result.id));
      if (call) this.endCall(line, call, { ...toolOutcome(result.output), timestamp, agent });
    }
    this.received.set(recipient ?? undefined, turn);
    const attributes = attributesOf({ recipient });
    this.run.add(line, 'message', { timestamp, agent, parent_step_id: this.within, output: saidIn(turn), attributes });
  }

  private replyFunction(line: number, state: Fields, base: Timed): void {
    const received = this.received.get(base.agent ?? undefined);
    if (
      typeof state.reply === 'string' &&
      /code_execution/.test(String(state.reply_func_name)) &&
      isCodeResult(state.reply)
    ) {
      const step_id = this.run.step('step', base.timestamp);
      const step = {
        step_id,
        parent_step_id: this.coder ?? this.within,
        started_at: this.time,
      };
      this.run.add(line, 'step.ended', {
        ...base,
        ...step,
        name: 'execute_code',
        input: codeIn(received?.text),
        ...toolOutcome(state.reply),
      });
      this.last = [step_id];
    } else if (state.reply_func_name === 'generate_function_call_reply' && !state.final) {
      // The next reply function to be tried is the one that runs tools.
      const call = this.asked.find(({ id, step }) => !step && id !== undefined && id === received?.calls[0]?.id);
      if (!call) return;
      const details = this.describe(call, base.timestamp);
      this.run.add(line, 'tool.started', { ...base, ...details });
      call.step = details.step_id!;
    }
  }

  private functionUse(line: number, record: Fields, base: Timed): void {
    const returned = decoded(record.returns);
    const details = { ...toolOutcome(textOf(typeof returned === 'string' ? returned : record.returns)), ...base };
    const call =
      this.asked.find(({ input }) => sameJson(input, record.input_args)) ??
      this.asked.findLast(({ step }) => step) ??
      this.asked[0];
    this.endCall(line, call ?? { name: 'function', input: textOf(record.input_args), askedBy: '' }, details);
  }

  private describe({ id, name, input, askedBy }: Asked, time: Micros): Details {
    const parent_step_id = askedBy || this.within;
    return {
      step_id: this.run.step('tool', time),
      parent_step_id,
      name,
      input,
      attributes: attributesOf({ tool_call_id: id }),
    };
  }

  private endCall(line: number, call: Asked, details: Timed): void {
    const step = call.step ? { step_id: call.step } : this.describe(call, details.timestamp);
    this.asked = this.asked.filter((other) => other !== call);
    this.run.add(line, 'tool.ended', { ...step, ...details });
    this.last = [...this.last.filter((earlier) => earlier.startsWith('tool')).slice(-99), step.step_id!];
  }
}

class LogReader implements Reader<JsonRecord> {
  private session: LoggedSession | undefined;
  private sessionId: string | undefined;
  /** The logger writes UTC, whatever the machine's zone. */
  private readonly times = new Times();

  constructor(private readonly context: Context) {}

  read({ line, value }: JsonRecord): void {
    const record = fieldsOf(value);
    const stated = textOf(record.session_id);
    if (stated && stated !== this.sessionId) this.start(stated);
    if (!this.session)
      this.start(
        `${NAME}-${digest(redactText(canonicalJson([record.timestamp ?? record.start_time, record.thread_id])))}`,
      );
    this.session!.read(line, record, this.times);
  }

  readLine(line: Line): void {
    const id = SESSION_START.exec(line.text)?.[1];
    const records = id ? [] : recordsOnLine(line);
    if (id) this.start(id);
    else if (records) for (const record of records) this.read(record);
    else if (line.text.startsWith('[file_logger]') && this.session) this.session.loggerError(line.number, line.text);
    else if (line.text !== '') throw new Unusable('not valid JSON');
  }

  end(): void {
    this.session?.close();
  }

  private start(id: string): void {
    this.end();
    this.sessionId = id;
    this.session = new LoggedSession(new NamedRun(this.context.out, NAME, id));
  }
}

/** The records of AutoGen 0.2's `runtime_logging`. */
export const autogenLog: Format<JsonRecord> = {
  name: NAME,
  recognises: ({ value }) =>
    isFields(value) &&
    ['thread_id', 'client_id'].some((key) => key in value) &&
    ['source_id', 'wrapper_id'].some((key) => key in value),
  reader: (context) => new LogReader(context),
};

/** The same as its file logger writes them, among lines of plain text. */
export const autogenLogText: Format<Line> = {
  name: NAME,
  recognises: ({ text }) => SESSION_START.test(text),
  reader(context) {
    const reader = new LogReader(context);
    return { read: (line) => reader.readLine(line), end: () => reader.end() };
  },
};

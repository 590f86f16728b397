import type { Micros } from '#lib/events';
import type { Context, Format, JsonRecord, Reader } from '../format.js';
import { failure } from '../outcomes.js';
import { Unusable } from '../output.js';
import { INFERRED, NamedRun, safeId } from '../run.js';
import type { Details } from '../run.js';
import { Times } from '../times.js';
import { attributesOf, fieldsOf, isFields, listOf, taskKey, textOf } from '../values.js';
import type { Fields } from '../values.js';

const NAME = 'audit-json';
const NAME_KEYS = ['description', 'task_name', 'name', 'task'];
const READ_KEYS = [
  'timestamp',
  'session_id',
  'event_type',
  'task',
  'result',
  'new_tasks',
  'metadata',
  'context_trace_id',
];

interface Task {
  name: string | undefined;
  key: string;
  id: string | undefined;
  parentId: string | undefined;
  attributes: Record<string, string>;
}

function taskOf(value: unknown): Task {
  const fields = isFields(value) ? value : { description: value };
  const nameKey = NAME_KEYS.find((key) => fields[key] != null) ?? '';
  const name = textOf(fields[nameKey]);
  const id = textOf(fields.task_id ?? fields.id);
  const attributes = attributesOf({ ...fields, source_id: id }, [nameKey, 'task_id', 'id']);
  // BabyAGI renumbers its tasks as it goes, so the name is the better key.
  return {
    name,
    key: name === undefined ? `#${id ?? ''}` : taskKey(name),
    id,
    parentId: textOf(fields.parent_task_id),
    attributes,
  };
}

/** Steps by task name. Tasks of the same name take their turns in order. */
class Queues {
  private readonly steps = new Map<string, string[]>();

  put(key: string, step: string): void {
    if (!this.steps.has(key)) this.steps.set(key, []);
    this.steps.get(key)!.push(step);
  }

  take(key: string): string | undefined {
    const steps = this.steps.get(key);
    if (steps?.length === 1) this.steps.delete(key);
    return steps?.shift();
  }
}

class AuditSession {
  private started = false;
  private readonly queued = new Queues();
  private readonly running = new Queues();
  private readonly byId = new Map<string, string>();
  private readonly byKey = new Map<string, string>();
  private latest: { key: string; step: string } | undefined;
  private trigger: string | undefined;

  constructor(readonly run: NamedRun) {}

  read(line: number, record: Fields, timestamp: Micros | undefined): void {
    const type = textOf(record.event_type)!.trim();
    const kind = type.toLowerCase();
    const metadata = fieldsOf(record.metadata);
    const task = taskOf(record.task);
    const trace = textOf(record.context_trace_id ?? metadata.context_trace_id);
    const extras = isFields(record.metadata) ? metadata : { metadata: record.metadata };
    const attributes = {
      ...attributesOf(extras, ['objective']),
      ...attributesOf(record, READ_KEYS),
      ...task.attributes,
    };
    const base = { timestamp, context_trace_id: trace && safeId(trace), attributes };
    const output = textOf(record.result);
    task.parentId ??= attributes.parent_task_id;

    const objective = textOf(metadata.objective ?? record.objective);
    const opens = /^session_(start|init)/.test(kind);
    if (!this.started && (opens || objective !== undefined)) {
      this.run.add(line, 'session.started', { ...base, name: objective, attributes: opens ? attributes : {} });
      this.started = true;
    }
    let spawner: string | undefined;
    if (kind === 'task_execution_start') this.start(line, task, base);
    else if (kind === 'task_execution_complete') this.finish(line, task, { ...base, output });
    else if (/error|fail/.test(kind)) {
      const failed = failure(attributes.error_type ?? type, attributes.error ?? attributes.error_message ?? output);
      if (kind.startsWith('task_execution')) this.finish(line, task, { ...base, output, ...failed });
      else
        this.run.add(line, 'error', { ...base, name: task.name, parent_step_id: this.latest?.step, output, ...failed });
    } else if (/^session_(end|complete)/.test(kind)) this.run.end(line, { ...base, output });
    else if (/^task_creation(_complete)?$/.test(kind) && listOf(record.new_tasks).length > 0) {
      spawner = this.byKey.get(task.key) ?? this.trigger;
      this.trigger = undefined;
    } else if (!opens) {
      const parent_step_id = record.task == null ? this.latest?.step : this.byKey.get(task.key);
      if (kind === 'task_creation_trigger') this.trigger = parent_step_id;
      const unlisted = Array.isArray(record.new_tasks) ? {} : attributesOf({ new_tasks: record.new_tasks });
      this.run.add(line, type, {
        ...base,
        name: task.name,
        parent_step_id,
        output,
        attributes: { ...attributes, ...unlisted },
      });
    }
    for (const created of listOf(record.new_tasks)) this.create(line, taskOf(created), spawner, base);
  }

  private named(line: number, type: string, task: Task, step_id: string, details: Details): void {
    const parent_step_id = this.byId.get(task.parentId ?? '') ?? details.parent_step_id;
    if (task.id !== undefined) this.byId.set(task.id, step_id);
    this.run.add(line, type, { ...details, step_id, parent_step_id, name: task.name });
  }

  private create(line: number, task: Task, spawner: string | undefined, base: Details): void {
    const step = this.run.step('task', base.timestamp ?? undefined);
    const guessed = spawner === undefined && !this.byId.has(task.parentId ?? '') && this.latest !== undefined;
    const attributes = { ...task.attributes, ...(guessed ? INFERRED : {}) };
    this.queued.put(task.key, step);
    this.named(line, 'task.created', task, step, { ...base, parent_step_id: spawner ?? this.latest?.step, attributes });
  }

  private begin(task: Task, { timestamp }: Details): string {
    const step = this.queued.take(task.key) ?? this.run.step('task', timestamp ?? undefined);
    this.byKey.set(task.key, step);
    this.latest = { key: task.key, step };
    return step;
  }

  private start(line: number, task: Task, details: Details): void {
    const step = this.begin(task, details);
    this.running.put(task.key, step);
    this.named(line, 'task.started', task, step, details);
  }

  private finish(line: number, task: Task, details: Details): void {
    const key = task.name === undefined ? (this.latest?.key ?? task.key) : task.key;
    this.named(line, 'task.ended', task, this.running.take(key) ?? this.begin(task, details), details);
  }
}

class AuditReader implements Reader<JsonRecord> {
  private readonly sessions = new Map<string, AuditSession>();
  private readonly times: Times;
  private toldOfZone = false;

  constructor(private readonly context: Context) {
    this.times = new Times(context.timeZone);
  }

  read({ line, value }: JsonRecord): void {
    const record = fieldsOf(value);
    const id = textOf(record.session_id);
    if (!id || !textOf(record.event_type)?.trim())
      throw new Unusable('an audit line needs a session_id and an event_type');
    const read = record.timestamp == null ? undefined : this.times.read(record.timestamp);
    const { out, timeZone } = this.context;
    if (read && !read.zoned && !timeZone && !this.toldOfZone) {
      out.notice(
        line,
        'times without an offset are read as UTC, which this format writes; --timezone names another zone',
      );
      this.toldOfZone = true;
    }
    if (!this.sessions.has(id)) this.sessions.set(id, new AuditSession(new NamedRun(out, NAME, id)));
    this.sessions.get(id)!.read(line, record, read?.time);
  }

  end(): void {
    for (const { run } of this.sessions.values()) run.close();
  }
}

/** The JSON lines that a BabyAGI loop writes when its functions are wrapped with an audit logger. */
export const auditJson: Format<JsonRecord> = {
  name: NAME,
  recognises({ value }) {
    const record = fieldsOf(value);
    const type = textOf(record.event_type) ?? '.';
    const shaped = 'task' in record || 'new_tasks' in record || /^(task|session)_/i.test(type);
    return 'session_id' in record && !('event_id' in record) && !type.includes('.') && shaped;
  },
  reader: (context) => new AuditReader(context),
};

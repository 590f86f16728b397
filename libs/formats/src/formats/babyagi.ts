import type { Format, Line, Reader } from '../format.js';
import type { Output } from '../output.js';
import { CHAIN_END, CHAIN_START, play, stepEntry, withLabels } from '../react-entries.js';
import type { Entry } from '../react-entries.js';
import { Reasoning } from '../reasoning.js';
import { HashedRun, INFERRED, causedBy } from '../run.js';
import { attributesOf, joinLines, taskKey } from '../values.js';

const NAME = 'babyagi';
const AGENT = 'babyagi';
const HEADING = /^\s*\*{4,} ?([A-Z][A-Z\d .,-]{2,80}?) ?\*{4,}$/;
const OPENINGS = ['CONFIGURATION', 'OBJECTIVE', 'BABY AGI'];
/** BabyBee and BabyCat add a status, a tool and dependencies. */
const TRAITS =
  /(?: \[(?:in)?complete\])?(?: \[(?:text-completion|web-search|web-scrape|user-input)\])?(?: <dependenc\w+: ([#\d, ]+)>)?$/;

interface Section {
  title: string;
  line: number;
  lines: Line[];
}

interface Listed {
  name: string;
  id: string | undefined;
  needs: string[];
  done: boolean;
}

function listed(text: string): Listed {
  const [, id, rest] = /^\s*(?:[•*-] |#?(\d+)\s?[:.)](?:\s+|$))?(.*)$/s.exec(text)!;
  const traits = TRAITS.exec(rest!)!;
  const name = rest!.slice(0, traits.index).trim();
  return { name, id, needs: traits[1]?.match(/\d+/g) ?? [], done: traits[0].includes('[complete]') };
}

const textOfLines = (lines: Line[]): string => joinLines(lines.map(({ text }) => text)).trimStart();
const tasksIn = (lines: Line[]): Listed[] =>
  lines.map(({ text }) => listed(text)).filter(({ name, done }) => name !== '' && !done);

/** Splits a section where a line matches, and leaves that line out. */
function splitAt(lines: Line[], marker: RegExp): [Line[], Line[] | undefined] {
  const at = lines.findIndex(({ text }) => marker.test(text));
  return at < 0 ? [lines, undefined] : [lines.slice(0, at), lines.slice(at + 1)];
}

/** One run of the loop. Its own task numbers change with every reordering, so tasks are followed by name. */
class Loop {
  started = false;
  ended = false;
  private objective: string | undefined;
  private readonly settings: Record<string, string> = {};
  private queue = new Map<string, Listed & { parent: string | undefined; seen: boolean }>();
  private created = new Set<string>();
  private readonly byId = new Map<string, string>();
  private task: { step: string; open: boolean; reasoned: boolean } | undefined;
  private prompt: string | undefined;
  private result: string | undefined;

  constructor(private readonly run: HashedRun) {}

  read({ title, line, lines: all }: Section): void {
    // The original script prints this when its queue is empty.
    const last = all.findLastIndex(({ text }) => text !== '');
    const done = title === 'TASK PRIORITIZATION AGENT RESPONSE' && all[last]?.text === 'Done.';
    const lines = done ? all.slice(0, last) : all;
    if (title === 'OBJECTIVE') this.readObjective(line, lines);
    else if (title === 'TASK LIST') this.list(line, tasksIn(lines));
    else if (title === 'NEXT TASK') this.next(line, lines);
    else if (title === 'TASK RESULT') this.finish(line, textOfLines(lines));
    else if (title.endsWith(' PROMPT')) this.prompt = textOfLines(lines);
    else if (title.endsWith(' RESPONSE')) this.respond(line, title, lines);
    else if (title === 'CONFIGURATION') this.configure(line, lines);
    else {
      if (title === '') this.objective = /babyagi\S* "([^"\n]+)"/.exec(textOfLines(lines))?.[1];
      this.log(line, lines, title);
    }
    if (done || title === 'TASK ENDING' || title === 'SESSION SUMMARY') {
      this.run.end(all[last]?.number ?? line, { output: this.result, attributes: { stop_reason: 'finished' } });
      this.ended = true;
    }
  }

  close(): void {
    this.run.close({ output: this.result });
  }

  private log(line: number, lines: Line[], title = ''): void {
    const output = textOfLines(lines);
    if (output) this.run.add(line, 'log', { name: title || undefined, parent_step_id: this.task?.step, output });
  }

  private configure(line: number, lines: Line[]): void {
    const rest = lines.filter(({ text }) => {
      const setting = /^(\w+)\s*: (.*)$/.exec(text);
      if (setting) this.settings[setting[1]!.toLowerCase()] = setting[2]!;
      return !setting;
    });
    this.log(line, rest);
  }

  private readObjective(line: number, lines: Line[]): void {
    const first = lines.findIndex(({ text }) => text !== '');
    const [objective, rest = []] = splitAt(lines.slice(first), /^$/);
    this.objective = textOfLines(objective) || undefined;
    this.log(line, rest);
  }

  /** Many ports never print the objective. The first task is then the best name for the run. */
  private start(line: number, firstTask: string | undefined): void {
    if (this.started) return;
    const attributes = { ...this.settings, ...(this.objective ? {} : INFERRED) };
    this.run.start(line, { name: this.objective ?? firstTask, agent: AGENT, attributes });
    this.started = true;
  }

  /** A task that is new on the list came from the task that ran last, unless it is an old one reworded. */
  private list(line: number, tasks: Listed[]): void {
    this.start(line, tasks[0]?.name);
    const before = this.queue;
    this.queue = new Map();
    for (const task of tasks) {
      const key = taskKey(task.name);
      this.queue.set(key, { parent: this.task?.step, seen: this.created.has(key), ...before.get(key), ...task });
    }
    const dropped = [...before].filter(([key]) => !this.queue.has(key)).map(([, { name }]) => name);
    const attributes = attributesOf({
      plan: tasks.map(({ name }) => name),
      dropped: dropped.length > 0 ? dropped : null,
    });
    this.run.add(line, 'plan.declared', { agent: AGENT, parent_step_id: this.task?.step, attributes });
  }

  private next(line: number, lines: Line[]): void {
    const first = lines.findIndex(({ text }) => text !== '');
    const { name, id } = listed(lines[first]?.text ?? '');
    this.start(line, name);
    if (this.task?.open)
      this.run.add(line, 'task.ended', { step_id: this.task.step, status: 'dropped', attributes: INFERRED });
    const queued = this.queue.get(taskKey(name));
    this.queue.delete(taskKey(name));
    const step_id = this.run.step('task');
    const parent_step_id = queued ? queued.parent : this.task?.step;
    const causes = causedBy('depends_on', ...(queued?.needs ?? []).map((needed) => this.byId.get(needed)));
    const attributes = attributesOf({ source_id: id, ...(parent_step_id && !queued?.seen ? INFERRED : {}) });
    this.run.add(line, 'task.started', { step_id, parent_step_id, name, agent: AGENT, causes, attributes });
    if (id !== undefined) this.byId.set(id, step_id);
    this.task = { step: step_id, open: true, reasoned: false };
    this.created = new Set();
    const [work, output] = splitAt(lines.slice(first + 1), /^Task Output:$/);
    this.work(line, work);
    if (output) this.finish(output[0]?.number ?? line, textOfLines(output));
  }

  /** What a LangChain agent printed while it did the task. */
  private work(line: number, lines: Line[]): void {
    const entries: Entry[] = [];
    const other: Line[] = [];
    let current: Entry | undefined;
    for (const part of lines.flatMap(withLabels)) {
      const opening = CHAIN_START.test(part.text)
        ? { kind: 'thought', line: part.number, head: '', lines: [] }
        : undefined;
      const entry = stepEntry(part) ?? opening;
      if (entry) entries.push((current = entry));
      else if (CHAIN_END.test(part.text)) current = undefined;
      else if (current) current.lines.push(part.text);
      else other.push(part);
    }
    this.log(line, other);
    play(entries, new Reasoning(this.run, AGENT, this.task!.step));
    this.task!.reasoned = entries.length > 0;
  }

  private finish(line: number, output: string): void {
    this.result = output;
    if (!this.task?.open) return this.run.add(line, 'log', { name: 'TASK RESULT', output });
    const { step, reasoned } = this.task;
    if (!reasoned) this.modelCall(line, 'execution', output, INFERRED);
    this.run.add(line, 'task.ended', { step_id: step, output });
    this.task.open = false;
  }

  private respond(line: number, title: string, lines: Line[]): void {
    const [response, added] = splitAt(lines, /^Adding new tasks to task_storage$/);
    const name = title.replace(/( AGENT)? RESPONSE$/, '').toLowerCase();
    this.modelCall(line, name, textOfLines(response), {});
    if (name === 'task creation') this.created = new Set(tasksIn(response).map((task) => taskKey(task.name)));
    this.log(line, added ?? []);
  }

  private modelCall(line: number, name: string, output: string, attributes: Record<string, string>): void {
    const call = { step_id: this.run.step('llm'), parent_step_id: this.task?.step, name, agent: AGENT, attributes };
    this.run.add(line, 'llm.ended', { ...call, model_requested: this.settings.llm, input: this.prompt, output });
    this.prompt = undefined;
  }
}

class BabyAgiReader implements Reader<Line> {
  private section: Section = { title: '', line: 1, lines: [] };
  private loop: Loop | undefined;

  constructor(private readonly out: Output) {}

  read(line: Line): void {
    const title = HEADING.exec(line.text)?.[1];
    if (title === undefined) return void this.section.lines.push(line);
    this.flush();
    if (this.loop?.ended || (this.loop?.started && OPENINGS.includes(title))) {
      this.loop.close();
      this.loop = undefined;
    }
    this.section = { title, line: line.number, lines: [] };
  }

  end(): void {
    if (this.section.title === '')
      return this.out.problem(1, 'there is no *****TASK LIST***** or other heading of BabyAGI');
    this.flush();
    this.loop!.close();
  }

  private flush(): void {
    const stray = this.section.title === '' && this.section.lines.find(({ text }) => text !== '');
    if (stray) this.out.notice(stray.number, 'text before the first heading is kept as a log event');
    this.loop ??= new Loop(new HashedRun(this.out, NAME));
    this.loop.read(this.section);
  }
}

/** The console output of BabyAGI and its ports. */
export const babyAgi: Format<Line> = {
  name: NAME,
  recognises: ({ text }) => /^(TASK LIST|NEXT TASK|TASK RESULT)$/.test(HEADING.exec(text)?.[1] ?? ''),
  reader: ({ out }) => new BabyAgiReader(out),
};

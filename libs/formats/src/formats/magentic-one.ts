import { toolOutcome } from '../outcomes.js';
import { INFERRED, causedBy } from '../run.js';
import type { Details, HashedRun } from '../run.js';
import type { Turn } from '../turns.js';
import { attributesOf, fieldsOf, jsonIn } from '../values.js';

const ROUTE = /^(.{1,200}?) \((?:-> (.{1,200})|(thought)|(termination condition))\)$/;
const JUDGEMENTS = ['is_request_satisfied', 'is_in_loop', 'is_progress_being_made', 'next_speaker'];

/** Whether the roles carry the routing, as in `Orchestrator (-> WebSurfer)`. */
export function isMagenticOne(turns: Turn[]): boolean {
  return turns.some(({ role }) => ROUTE.test(role ?? ''));
}

/** The orchestrator keeps a ledger, and hands instructions to its team. Each instruction is a tool call. */
export class MagenticOne {
  readonly ending: Details = {};
  private last: string | undefined;
  private decision: string | undefined;
  private instructed: { step: string; agent: string } | undefined;
  private entries = 0;

  constructor(private readonly run: HashedRun) {}

  add({ line, speaker, role = '', text = '', attributes: extras }: Turn): void {
    const [, orchestrator, recipient, thought, termination] = ROUTE.exec(role) ?? [];
    const agent = orchestrator ?? speaker;
    const attributes = attributesOf({ ...extras, role, recipient, entry: this.entries++ });
    let parent_step_id: string | undefined;
    if (thought) parent_step_id = this.think(line, agent, text);
    else if (recipient) parent_step_id = this.instruct(line, agent, recipient, text);
    else if (termination) this.ending.attributes = { stop_reason: text.trim().split('\n', 1)[0]! };
    else if (this.instructed?.agent === agent) {
      parent_step_id = this.instructed.step;
      this.run.add(line, 'tool.ended', { step_id: parent_step_id, ...toolOutcome(text) });
      this.instructed = undefined;
    }
    this.run.add(line, thought ? 'thought' : recipient ? 'handoff' : 'message', {
      agent,
      parent_step_id,
      output: text,
      attributes,
    });
    this.ending.output = /^FINAL ANSWER: (.*)$/m.exec(text)?.[1] ?? this.ending.output;
  }

  /** Plans and ledgers are a model's answers. The other thoughts are the program's own remarks. */
  private think(line: number, agent: string, output: string): string | undefined {
    const isPlan = /^\s*(Initial|New) plan:/.test(output);
    if (!isPlan && !/^\s*Updated Ledger:/.test(output)) return undefined;
    const ledger = isPlan ? {} : fieldsOf(jsonIn(output.slice(output.indexOf('{'), output.lastIndexOf('}') + 1)));
    const attributes = attributesOf(Object.fromEntries(JUDGEMENTS.map((key) => [key, fieldsOf(ledger[key]).answer])));
    const step_id = this.run.step('llm');
    const causes = causedBy('depends_on', this.last);
    this.run.add(line, 'llm.ended', { step_id, name: isPlan ? 'plan' : 'ledger', agent, causes, output, attributes });
    const steps = isPlan ? /Here is the plan to follow[^\n]*\n(.*)/s.exec(output)?.[1] : undefined;
    const plan = steps?.match(/(?<=^(?:\d+\.|[-*]) ).+/gm);
    this.decision = step_id;
    if (plan)
      this.run.add(line, 'plan.declared', { agent, parent_step_id: step_id, attributes: attributesOf({ plan }) });
    return (this.last = step_id);
  }

  private instruct(line: number, agent: string, recipient: string, input: string): string {
    if (this.instructed)
      this.run.add(line, 'tool.ended', { step_id: this.instructed.step, status: 'dropped', attributes: INFERRED });
    const step_id = this.run.step('tool');
    const causes = causedBy('handoff_from', this.last);
    this.run.add(line, 'tool.started', {
      step_id,
      parent_step_id: this.decision,
      name: recipient,
      agent: recipient,
      input,
      causes,
      attributes: { instructed_by: agent },
    });
    this.instructed = { step: step_id, agent: recipient };
    return (this.last = step_id);
  }
}

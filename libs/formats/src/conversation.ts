import { isCodeResult, toolOutcome } from './outcomes.js';
import { INFERRED, causedBy } from './run.js';
import type { Details, HashedRun } from './run.js';
import { promptMessages, saidIn } from './turns.js';
import type { Call, Result, Turn } from './turns.js';
import { attributesOf } from './values.js';

export interface Style {
  /** OpenAI's roles say who the model is and make the list its prompt. AutoGen's depend on who saved the chat. */
  roles: 'openai' | 'autogen';
  /** Chat histories have no other trace of a tool than the code that was run; a console lists tool calls apart. */
  codeRunsAs: 'tool' | 'step';
}

/** AutoGen's logs do not say which agents have a model, but its users name the others alike. */
export const NOT_A_MODEL = /^(user|human|admin|boss|computer_?terminal)$|proxy|executor/i;

/** The code in a message's fenced blocks. */
export function codeIn(text: string | undefined): string | undefined {
  const blocks = (text ?? '').split('```').filter((_part, index) => index % 2 === 1);
  return blocks.map((block) => block.slice(block.indexOf('\n') + 1)).join('\n') || undefined;
}

/** Turns a chat into steps: each model turn follows from the one before, or from the tools that ran since. */
export class Conversation {
  /** The last thing that a model said, apart from the word that ends a chat. */
  answer: string | undefined;
  private turns = 0;
  private model: { step: string; speaker: string } | undefined;
  private code: { step: string | undefined; text: string } | undefined;
  private finished: string[] = [];
  private readonly waiting = new Map<string, (Call & { step: string })[]>();
  private unsent: NonNullable<Details['messages']> = [];
  private sent = 0;

  constructor(
    private readonly run: HashedRun,
    private readonly style: Style,
  ) {}

  add(turn: Turn): void {
    const { line, speaker: agent, time: timestamp } = turn;
    const ranCode = this.style.roles === 'autogen' && turn.results.length === 0 && isCodeResult(turn.text);
    const results = ranCode ? [this.codeRun(turn)] : turn.results.map((result) => this.toolResult(turn, result));
    for (const step of results) this.finished.push(step);
    const step = results.length === 0 && this.isByModel(turn) ? this.modelTurn(turn) : undefined;
    this.run.add(line, turn.eventType ?? 'message', {
      agent,
      timestamp,
      parent_step_id: step ?? results[0],
      output: saidIn(turn),
      attributes: attributesOf({ ...turn.attributes, role: turn.role, recipient: turn.recipient, entry: this.turns++ }),
    });
    for (const call of turn.calls) this.toolCall(turn, call, step);
    const code = ranCode ? undefined : codeIn(turn.text);
    if (code) this.code = { step, text: code };
    if (this.style.roles === 'openai') for (const message of promptMessages(turn)) this.unsent.push(message);
  }

  private isByModel(turn: Turn): boolean {
    if (turn.byModel !== undefined) return turn.byModel;
    if (this.style.roles === 'openai') return turn.calls.length > 0 || /^(assistant|model|ai)$/.test(turn.role ?? '');
    if (turn.calls.length > 0) return true;
    // On a console an empty message is a proxy's default reply, whatever the proxy is called.
    const spoke = turn.name !== undefined || Boolean(turn.text?.trim());
    return this.turns > 0 && turn.role !== 'system' && spoke && !NOT_A_MODEL.test(turn.speaker);
  }

  private modelTurn(turn: Turn): string {
    const { line, speaker: agent, time: timestamp } = turn;
    const step_id = this.run.step('llm');
    const handedOver = this.model !== undefined && this.model.speaker !== agent;
    const causes =
      this.finished.length > 0
        ? this.finished.flatMap((step) => causedBy('depends_on', step))
        : causedBy(handedOver ? 'handoff_from' : 'depends_on', this.model?.step);
    const guessed = this.style.roles === 'autogen' && turn.byModel === undefined && turn.calls.length === 0;
    if (turn.reasoning)
      this.run.add(line, 'thought', { agent, timestamp, parent_step_id: step_id, output: turn.reasoning });
    // The whole history on every turn would grow with the square of the chat's length.
    const attributes = guessed ? INFERRED : attributesOf({ earlier_messages: this.sent || undefined });
    const prompt = { messages: this.unsent, attributes };
    this.run.add(line, 'llm.ended', {
      ...turn.usage,
      ...prompt,
      step_id,
      name: 'reply',
      agent,
      timestamp,
      causes,
      output: saidIn(turn),
    });
    this.sent += this.unsent.length;
    this.unsent = [];
    this.finished = [];
    this.model = { step: step_id, speaker: agent };
    if (turn.text?.trim() && turn.text.trim() !== 'TERMINATE') this.answer = turn.text;
    return step_id;
  }

  private toolCall({ line, speaker: agent, time: timestamp }: Turn, call: Call, askedBy: string | undefined): void {
    const step = this.run.step('tool');
    // Ids repeat in some logs, and the old function calls have none.
    const key = call.id ?? call.name;
    if (!this.waiting.has(key)) this.waiting.set(key, []);
    this.waiting.get(key)!.push({ ...call, step });
    const attributes = attributesOf({ tool_call_id: call.id });
    this.run.add(line, 'tool.started', {
      step_id: step,
      parent_step_id: askedBy,
      name: call.name,
      input: call.input,
      agent,
      timestamp,
      attributes,
    });
  }

  private callAnswered({ id, name }: Result): string | undefined {
    let key = [id, name].find((candidate) => candidate !== undefined && this.waiting.has(candidate));
    if (key === undefined) {
      // With an id on one side only, results come in the order of the calls.
      const [oldest] = this.waiting;
      if (!oldest || (id !== undefined && oldest[1][0]!.id !== undefined)) return undefined;
      key = oldest[0];
    }
    const calls = this.waiting.get(key)!;
    if (calls.length === 1) this.waiting.delete(key);
    return calls.shift()!.step;
  }

  private toolResult({ line, speaker, time: timestamp }: Turn, result: Result): string {
    const called = this.callAnswered(result);
    const step_id = called ?? this.run.step('tool');
    const uncalled = called
      ? {}
      : { name: result.name ?? 'tool', agent: speaker, attributes: attributesOf({ tool_call_id: result.id }) };
    this.run.add(line, 'tool.ended', { step_id, timestamp, ...uncalled, ...toolOutcome(result.output, result.failed) });
    return step_id;
  }

  private codeRun({ line, speaker: agent, time: timestamp, text }: Turn): string {
    const kind = this.style.codeRunsAs;
    const step_id = this.run.step(kind);
    this.run.add(line, `${kind}.ended`, {
      step_id,
      parent_step_id: this.code?.step ?? this.model?.step,
      name: 'execute_code',
      agent,
      timestamp,
      input: this.code?.text,
      ...toolOutcome(text),
    });
    return step_id;
  }
}

/** How a chat without a verdict ended, going by its last message. */
export function chatEnding(conversation: Conversation, last: Turn | undefined): Details {
  const terminated = last?.text?.slice(-20).includes('TERMINATE');
  return { output: conversation.answer, attributes: terminated ? { stop_reason: 'terminate' } : {} };
}

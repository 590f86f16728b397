import { Conversation, NOT_A_MODEL, chatEnding } from '../conversation.js';
import type { Format, JsonRecord, Reader } from '../format.js';
import { endJudged, isCodeResult, verdictOf } from '../outcomes.js';
import { Unusable } from '../output.js';
import type { Output } from '../output.js';
import { HashedRun, ROOT } from '../run.js';
import type { Details } from '../run.js';
import { ROLES, isMessage, turnOf, usageOf } from '../turns.js';
import type { Turn } from '../turns.js';
import { attributesOf, fieldsOf, isFields, listOf, textOf } from '../values.js';
import type { Fields } from '../values.js';
import { MagenticOne, isMagenticOne } from './magentic-one.js';

/** In an AutoGen team's saved state. Its other lists are each agent's copy of this one. */
const TEAM_THREAD = 'message_thread';
const LIST_KEYS = [
  'messages',
  'traj',
  'trajectory',
  'history',
  'chat_history',
  'conversation',
  'conversations',
  TEAM_THREAD,
];
const OBJECTIVE_KEYS = ['objective', 'question', 'task', 'goal', 'instruction'];
const MAX_DEPTH = 4;

/** A list of messages, and the fields of the records around it. */
interface Chat {
  key: string;
  messages: unknown[];
  record: Fields;
}

function isList(value: unknown): value is unknown[] {
  return Array.isArray(value) && value.some(isMessage);
}

/** The chats in a value, which may be a list, a record with a list, or a wrapper around either. */
function chatsIn(value: unknown, around: Fields = {}, depth = 0): Chat[] {
  if (isList(value)) return [{ key: '', messages: value, record: around }];
  if (depth === MAX_DEPTH || typeof value !== 'object' || value === null) return [];
  if (Array.isArray(value)) return value.flatMap((item) => chatsIn(item, around, depth + 1));
  const entries = Object.entries(value);
  const without = (keys: Set<string>): Fields => ({
    ...around,
    ...Object.fromEntries(entries.filter(([key]) => !keys.has(key))),
  });
  const key = LIST_KEYS.find((candidate) => isList((value as Fields)[candidate]));
  if (key) return [{ key, messages: listOf((value as Fields)[key]), record: without(new Set([key])) }];
  const holders = entries.filter(([, item]) => chatsIn(item, {}, depth + 1).length > 0);
  const rest = without(new Set(holders.map(([name]) => name)));
  const found = holders.flatMap(([name, item]) => chatsIn(item, holders.length > 1 ? { list: name } : {}, depth + 1));
  // What a wrapper says of many runs at once would be copied onto each, so only its short fields are.
  const brief = Object.fromEntries(Object.entries(rest).filter(([, item]) => (textOf(item) ?? '').length <= 200));
  return found.map((chat) => ({ ...chat, record: { ...(found.length > 1 ? brief : rest), ...chat.record } }));
}

/** In AutoGen `assistant` is whoever saved the chat and `user` everyone else, so only names tell speakers apart. */
function isAutoGen({ key, messages, record }: Chat, turns: Turn[]): boolean {
  if (messages.some((message) => 'source' in fieldsOf(message) && !('role' in fieldsOf(message)))) return true;
  if (messages.some((message) => 'tool_responses' in fieldsOf(message))) return true;
  const spoken = turns.filter(({ role }) => role === 'user' || role === 'assistant');
  if (spoken.some(({ role, calls, text }) => isCodeResult(text) || (role === 'user' && calls.length > 0))) return true;
  if (key === 'chat_history' && spoken[0]?.role === 'assistant') return true;
  if (spoken.some(({ role, text }) => role === 'user' && text?.trimEnd().endsWith('TERMINATE'))) return true;
  if (spoken.length === 0 || spoken.some(({ name }) => name === undefined)) return false;
  return (
    spoken[0]!.role === 'assistant' || spoken.every(({ role }) => role === 'user') || isFields(record.system_prompt)
  );
}

/** A logged API call keeps the model's answer apart from the prompt. */
function answerIn(record: Fields): Fields | undefined {
  const response = fieldsOf(record.response ?? record.completion ?? record);
  const message = fieldsOf(listOf(response.choices)[0]).message ?? (response === record ? undefined : response);
  return isMessage(message) ? { ...message, usage: response.usage ?? record.usage, model: response.model } : undefined;
}

function objectiveOf(record: Fields, turns: Turn[], isOpenAi: boolean): string | undefined {
  const stated = OBJECTIVE_KEYS.map((key) => record[key]).find((value) => typeof value === 'string' && value.trim());
  const opening = turns.find(
    ({ role = '', text }) => text && (isOpenAi ? /^(user|human)$/i.test(role) : role !== 'system'),
  );
  return textOf(stated ?? opening?.text)?.trim();
}

class MessageListReader implements Reader<JsonRecord> {
  /** Messages that stand on their own, one to a line or in a top-level array. */
  private loose: { list: number; messages: Fields[]; lines: number[] } | undefined;

  constructor(private readonly out: Output) {}

  read({ line, value, list }: JsonRecord): void {
    if (isMessage(value)) {
      const first = this.loose?.messages[0];
      const restarts =
        list === 0 && value.role === 'system' && first?.role === 'system' && value.content === first.content;
      const moves = ['session_id', 'conversation_id', 'thread_id'].some(
        (key) => key in value && first && textOf(value[key]) !== textOf(first[key]),
      );
      if (restarts || moves || this.loose?.list !== list) this.end();
      this.loose ??= { list, messages: [], lines: [] };
      this.loose.messages.push(value);
      this.loose.lines.push(line);
      return;
    }
    const chats = chatsIn(value);
    if (chats.length === 0)
      throw new Unusable('neither a message with a role and content, nor a record with a list of them');
    this.end();
    const threads = chats.filter(({ key }) => key === TEAM_THREAD);
    for (const chat of threads.length > 0 ? threads : chats) this.write(chat, [line]);
  }

  end(): void {
    const { loose } = this;
    this.loose = undefined;
    if (loose) this.write({ key: '', messages: loose.messages, record: {} }, loose.lines);
  }

  private turnsOf({ messages, record }: Chat, lines: number[]): Turn[] {
    const answer = answerIn(record);
    const turns = (answer ? [...messages, answer] : messages).flatMap((message, index) => {
      const line = lines[index] ?? lines[0]!;
      if (isMessage(message)) return [turnOf(message, line)];
      this.out.problem(line, `entry ${index + 1} of the list is not a message with a role and content`);
      return [];
    });
    // Story order goes by time first, so times that are missing or run backwards would scramble it.
    const ordered = turns.every(({ time }, index) => time !== undefined && time >= (turns[index - 1]?.time ?? time));
    return ordered ? turns : turns.map((turn) => ({ ...turn, time: undefined }));
  }

  private write(chat: Chat, lines: number[]): void {
    const { record } = chat;
    const turns = this.turnsOf(chat, lines);
    const magentic = isMagenticOne(turns);
    const roles = magentic || isAutoGen(chat, turns) ? 'autogen' : 'openai';
    const run = new HashedRun(this.out, roles === 'openai' ? 'openai' : 'autogen-history');
    const odd = roles === 'openai' ? turns.findIndex(({ role }) => !ROLES.includes(role!)) : -1;
    if (odd >= 0)
      this.out.notice(turns[odd]!.line, `entry ${odd + 1} has an unknown role, and is kept as a plain message`);
    const [first, last] = [turns[0]!, turns.at(-1)!];
    const lead = turns.find(({ role, speaker }, index) =>
      roles === 'openai' ? role === 'assistant' : index > 0 && !NOT_A_MODEL.test(speaker),
    );
    const name = objectiveOf(record, turns, roles === 'openai');
    const agent = magentic ? lead?.speaker.split(' (')[0] : lead?.speaker;
    run.start(first.line, { name, agent, timestamp: first.time, attributes: attributesOf(record) }, ROOT);

    let ending: Details;
    if (magentic) {
      const team = new MagenticOne(run);
      for (const turn of turns) team.add(turn);
      ending = team.ending;
    } else {
      const conversation = new Conversation(run, { roles, codeRunsAs: 'tool' });
      const model_requested = typeof record.model === 'string' ? record.model : undefined;
      for (const turn of turns) conversation.add({ ...turn, usage: { ...turn.usage, model_requested } });
      ending = chatEnding(conversation, last);
    }
    const total = usageOf(record.usage);
    if (
      (total.input_tokens ?? total.output_tokens) !== undefined &&
      turns.every(({ usage }) => usage?.input_tokens === undefined)
    ) {
      run.add(last.line, 'step.ended', { ...total, step_id: run.step('step'), name: 'usage', timestamp: last.time });
    }
    const verdict = verdictOf(record) ?? verdictOf(fieldsOf(record.reward_info));
    if (verdict) endJudged(run, last.line, verdict, { ...ending, timestamp: last.time });
    run.close({ ...ending, attributes: { stop_reason: 'end_of_chat', ...ending.attributes } });
  }
}

/** OpenAI-style message lists and AutoGen's chat histories: bare or inside a record, one or many to a file. */
export const messageLists: Format<JsonRecord> = {
  name: 'messages',
  recognises: ({ value }) => isMessage(value) || chatsIn(value).length > 0,
  reader: ({ out }) => new MessageListReader(out),
};

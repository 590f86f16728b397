import { Conversation, chatEnding } from '../conversation.js';
import type { Format, Line, Reader } from '../format.js';
import { Unusable } from '../output.js';
import type { Output } from '../output.js';
import { parseRepr } from '../python.js';
import { HashedRun, ROOT } from '../run.js';
import { turnOf } from '../turns.js';
import type { Turn } from '../turns.js';
import { attributesOf, joinLines } from '../values.js';

const NAME = 'agentchat-console';
/** Early releases print the speaker alone. A prompt for input may follow on the same line. */
const HEADER = /^\s*-{10} (?:(\w+(?:Message|Event)) \((.{1,200}?)\)|([\w-]+)) -{10}(?:Enter your response:.*)?$/;
const USAGE = /^\s*\[Prompt tokens: (\d+), Completion tokens: (\d+)\]$/;
const TOOL_PARTS = /^\s*\[Function(Call|ExecutionResult)\(.*/;

interface Block {
  line: number;
  type: string | undefined;
  source: string;
  lines: string[];
}

class AgentChatReader implements Reader<Line> {
  private chat: { run: HashedRun; conversation: Conversation; last?: Turn } | undefined;
  private block: Block | undefined;

  constructor(private readonly out: Output) {}

  read({ text, number }: Line): void {
    const header = HEADER.exec(text);
    if (header) {
      this.flush();
      this.block = { line: number, type: header[1], source: (header[2] ?? header[3])!, lines: [] };
    } else if (this.block) this.block.lines.push(text);
    else if (text !== '') throw new Unusable('the line comes before the first message');
  }

  end(): void {
    this.flush();
    this.chat?.run.close(chatEnding(this.chat.conversation, this.chat.last));
  }

  private flush(): void {
    const { block } = this;
    if (!block) return;
    if (block.type === undefined && block.source === 'Summary') return this.summarise(block);
    const turn = this.turnIn(block);
    if (!this.chat) {
      const run = new HashedRun(this.out, NAME);
      run.start(block.line, { name: turn.text?.trim() || undefined }, ROOT);
      this.chat = { run, conversation: new Conversation(run, { roles: 'autogen', codeRunsAs: 'step' }) };
    }
    this.chat.conversation.add(turn);
    this.chat.last = turn;
  }

  private turnIn({ line, type, source, lines }: Block): Turn {
    const usage = USAGE.exec(lines.findLast((text) => USAGE.test(text)) ?? '');
    const text = joinLines(lines.filter((held) => held !== usage?.[0]));
    const printed = TOOL_PARTS.exec(text)?.[0];
    const parts = printed === undefined ? undefined : parseRepr(printed);
    if (printed !== undefined && !parts)
      this.out.problem(line + 1, 'the tool calls or results cannot be read, and are kept as text only');
    const models_usage = usage && { prompt_tokens: usage[1], completion_tokens: usage[2] };
    const content = Array.isArray(parts)
      ? [...parts, ...(text === printed ? [] : [{ text: text.slice(printed!.length).trim() }])]
      : text;
    const turn = turnOf({ source, type, content, models_usage }, line);
    // The summary of a tool's result only repeats it.
    const results = this.chat?.last?.results ?? [];
    if (!usage && results.length > 0 && results.map(({ output }) => output?.trim()).join('\n') === text)
      turn.byModel = false;
    return turn;
  }

  private summarise({ line, lines }: Block): void {
    if (!this.chat) return this.out.problem(line, 'a summary without messages');
    const { run, conversation } = this.chat;
    const summary = joinLines(lines);
    run.add(line, 'log', { name: 'Summary', output: summary });
    run.end(line, {
      output: conversation.answer,
      attributes: attributesOf({ stop_reason: /^Finish reason: (?!None$)(.*)$/m.exec(summary)?.[1] }),
    });
    run.close();
    this.chat = undefined;
  }
}

/** What the `Console` of AutoGen 0.4 and later prints. */
export const agentChatConsole: Format<Line> = {
  name: NAME,
  recognises({ text }) {
    const header = HEADER.exec(text);
    return header !== null && (header[1] !== undefined || header[3] === 'user');
  },
  reader: ({ out }) => new AgentChatReader(out),
};

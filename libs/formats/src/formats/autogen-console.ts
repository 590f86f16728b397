import { Conversation, chatEnding } from '../conversation.js';
import type { Format, Line, Reader } from '../format.js';
import { lineOf } from '../lines.js';
import type { Output } from '../output.js';
import { HashedRun, ROOT } from '../run.js';
import type { Turn } from '../turns.js';
import { attributesOf, joinLines } from '../values.js';

const NAME = 'autogen-console';
const HEADER = /^\s*(\S.{0,99}?) \(to (\S.{0,99}?)\):$/;
const RULE = /^\s*-{80}$/;
const CALL = /^\s*\*{5} Suggested (?:tool|function) call(?: \((.{0,300}?)\))?: (.{0,300}) \*{5}$/i;
const RESULT = /^\s*\*{5} Response from calling (tool|function) [("](.*)[)"] \*{5}$/;
const STARS = /^\s*\*{20,}$/;
const HUMAN_PROMPT =
  /^(?:Replying as|Provide feedback to|Please give feedback to) .{0,200}?(?:end|stop) the conversation:/;
/** What AutoGen prints between messages. */
const ASIDE = /^(>>>>>>>> |\*{80}$|Starting a new chat\.\.\.)/;

interface Block {
  line: number;
  speaker: string;
  recipient: string;
  lines: string[];
}

/** Takes a printed message apart into its text, its calls and the results that it carries. */
function turnIn({ line, speaker, recipient, lines }: Block): Turn {
  const turn: Turn = { line, speaker, recipient, calls: [], results: [] };
  const said: string[] = [];
  for (let at = 0; at < lines.length; at++) {
    const call = CALL.exec(lines[at]!);
    const result = RESULT.exec(lines[at]!);
    if (!call && !result) {
      said.push(lines[at]!);
      continue;
    }
    // The row of stars that closes a part is as long as its title.
    const width = [...lines[at]!].length;
    const start = at + 1;
    do at++;
    while (at < lines.length && !(STARS.test(lines[at]!) && lines[at]!.length === width) && !CALL.test(lines[at]!));
    const body = lines.slice(start, at);
    if (CALL.test(lines[at] ?? '')) at--;
    const text = joinLines(body);
    if (call) turn.calls.push({ id: call[1], name: call[2]!, input: text.replace(/^\s*Arguments:\s*/, '') });
    else turn.results.push({ [result![1] === 'tool' ? 'id' : 'name']: result![2], output: text });
  }
  return { ...turn, text: joinLines(said) };
}

/** AutoGen leaves a blank line before its rule, which a table in a message seldom does. Some copies have lost them all. */
function mayEnd(lines: string[]): boolean {
  return lines[0] !== '' || lines.at(-1) === '' || STARS.test(lines.at(-1)!);
}

class ConsoleReader implements Reader<Line> {
  private chat: { run: HashedRun; conversation: Conversation; last?: Turn } | undefined;
  private block: Block | undefined;
  private aside: Line[] = [];
  private loggingId: string | undefined;
  private askedHuman = false;

  constructor(private readonly out: Output) {}

  read(line: Line): void {
    const { text } = line;
    const prompt = this.block ? undefined : HUMAN_PROMPT.exec(text)?.[0];
    // Input that was piped in is not echoed, so the next header follows on the prompt's own line.
    if (prompt && HEADER.test(text.slice(prompt.length))) {
      this.read(lineOf(prompt, line.number));
      return this.read(lineOf(text.slice(prompt.length), line.number));
    }
    const header = HEADER.exec(text);
    if (header && (!this.block || line.raw.startsWith('\x1b[33m') || /^[\w-]+ \(to [\w-]+\):$/.test(text))) {
      // The message that bundles tools' results is printed as a bare header, and then each result as a message.
      this.flush(this.block?.lines.every((held) => held === '') ? { role: 'tool', text: undefined } : {});
      this.block = { line: line.number, speaker: header[1]!, recipient: header[2]!, lines: [] };
    } else if (!this.block) this.between(line);
    else if (RULE.test(text) && mayEnd(this.block.lines)) this.flush();
    else this.block.lines.push(text);
  }

  end(): void {
    this.flush();
    if (!this.chat?.last && this.aside.length > 0)
      this.out.problem(this.aside[0]!.number, 'no message of AutoGen follows this line');
    this.close();
  }

  private between(line: Line): void {
    const { text } = line;
    const loggingId = /^Logging session ID: (\S+)$/.exec(text)?.[1];
    const next = /^Next speaker: (.+)$/.exec(text)?.[1];
    if (loggingId) {
      if (this.chat) this.close();
      this.loggingId = loggingId;
    } else if (next && this.chat) {
      this.logAside();
      this.chat.run.add(line.number, 'handoff', { agent: this.chat.last?.recipient, attributes: { recipient: next } });
    } else if (text !== '' || this.aside.length > 0) this.aside.push(line);
    if (HUMAN_PROMPT.test(text)) this.askedHuman = true;
    else if (text.startsWith('>>>>>>>> ')) this.askedHuman = false;
  }

  private logAside(): void {
    if (!this.chat || this.aside.length === 0) return;
    const stray = this.aside.find(({ text }) => text !== '' && !ASIDE.test(text) && !HUMAN_PROMPT.test(text));
    if (stray) this.out.notice(stray.number, 'text outside any message is kept as a log event');
    this.chat.run.add(this.aside[0]!.number, 'log', { output: joinLines(this.aside.map(({ text }) => text)) });
    this.aside = [];
  }

  private flush(known: Partial<Turn> = {}): void {
    if (!this.block) return;
    const turn = { ...turnIn(this.block), ...known };
    this.block = undefined;
    if (this.askedHuman) Object.assign(turn, { byModel: false, role: 'human' });
    this.askedHuman = false;
    if (!this.chat) {
      const run = new HashedRun(this.out, NAME);
      const attributes = attributesOf({ logging_session_id: this.loggingId });
      run.start(
        turn.line,
        {
          name: turn.text?.trim() || undefined,
          agent: turn.recipient,
          attributes,
        },
        ROOT,
      );
      this.chat = { run, conversation: new Conversation(run, { roles: 'autogen', codeRunsAs: 'step' }) };
    }
    this.logAside();
    this.chat.conversation.add(turn);
    this.chat.last = turn;
  }

  private close(): void {
    this.logAside();
    this.chat?.run.close(chatEnding(this.chat.conversation, this.chat.last));
    this.chat = undefined;
  }
}

/** What AutoGen 0.2 and AG2 print: `sender (to recipient):`, the message, and a rule. */
export const autogenConsole: Format<Line> = {
  name: NAME,
  recognises: ({ text }) => /^\s*[^\s:"'(]+( [^\s:(]+){0,3} \(to [^:()]{1,100}\):$/.test(text),
  reader: ({ out }) => new ConsoleReader(out),
};

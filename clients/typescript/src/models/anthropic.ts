import type { Message } from '../fields.js';
import { count, object, objects, plainOrWhole, text } from './dialect.js';
import type { Dialect, Json } from './dialect.js';
import { instrument } from './instrument.js';

const withoutNulls = (value: unknown): Json =>
  Object.fromEntries(Object.entries(object(value)).filter(([, item]) => item != null));

function addDelta(block: Json, delta: Json): void {
  for (const key of ['text', 'thinking', 'signature', 'partial_json', 'content']) {
    if (text(delta[key])) block[key] = (text(block[key]) ?? '') + text(delta[key]);
  }
  if (delta.citation) block.citations = [...objects(block.citations), delta.citation];
}

function finishBlock(block: Json): void {
  if (!block.partial_json) return;
  try {
    block.input = JSON.parse(block.partial_json as string);
    delete block.partial_json;
  } catch {
    // The model ran out of tokens within a tool's input, and the fragment is all that there is.
  }
}

const messages: Dialect = {
  path: /\/v1\/messages$/,
  promptKeys: ['system', 'messages'],
  prompt: (request) => [
    ...(request.system ? [{ role: 'system', content: request.system }] : []),
    ...(objects(request.messages) as (Message & Json)[]),
  ],
  outcome(answer) {
    const usage = object(answer.usage);
    const fresh = count(usage.input_tokens);
    const [read, written] = [count(usage.cache_read_input_tokens), count(usage.cache_creation_input_tokens)];
    return {
      output: plainOrWhole(objects(answer.content)),
      // Anthropic's input leaves out cached tokens; ours includes them.
      input_tokens: fresh === undefined ? undefined : fresh + (read ?? 0) + (written ?? 0),
      output_tokens: count(usage.output_tokens),
      cache_read_tokens: read,
      cache_write_tokens: written,
      reasoning_tokens: count(object(usage.output_tokens_details).thinking_tokens),
      attributes: { finish_reason: answer.stop_reason },
    };
  },
  assembler() {
    const content: Json[] = [];
    return {
      answer: { content },
      isComplete: false,
      add(event) {
        const at = count(event.index) ?? 0;
        if (event.type === 'message_start') {
          // Its count of output tokens is a stand-in, and would be wrong for a stream that is cut short.
          const { output_tokens: _early, ...usage } = object(object(event.message).usage);
          this.answer = { ...object(event.message), content, usage };
        } else if (event.type === 'content_block_start') {
          content[at] = object(event.content_block);
        } else if (event.type === 'content_block_delta') {
          addDelta((content[at] ??= {}), object(event.delta));
        } else if (event.type === 'content_block_stop') {
          finishBlock(object(content[at]));
        } else if (event.type === 'message_delta') {
          const usage = { ...object(this.answer.usage), ...withoutNulls(event.usage) };
          this.answer = { ...this.answer, ...withoutNulls(event.delta), usage };
          this.isComplete = Boolean(this.answer.stop_reason);
        }
      },
    };
  },
};

/** Records each attempt at a Messages call that this client makes. Returns the same client. */
export function wrapAnthropic<Client extends object>(client: Client, provider = 'anthropic'): Client {
  return instrument(client, provider, [messages]);
}

// What each convention's attributes mean. In every list, an earlier key wins over a later one.

/** `agent` and `workflow` become tasks. A `chain` is a workflow at the root of a trace, and a step elsewhere. */
export type Role = 'llm' | 'tool' | 'agent' | 'workflow' | 'chain' | 'step';

/** The attributes that say what a span is, and their values, in lower case. */
export const ROLES: Record<string, Partial<Record<Role, string[]>>> = {
  'ai.operationId': {
    llm: [
      'ai.generatetext.dogenerate',
      'ai.streamtext.dostream',
      'ai.generateobject.dogenerate',
      'ai.streamobject.dostream',
      'ai.embed.doembed',
      'ai.embedmany.doembed',
    ],
    tool: ['ai.toolcall'],
    agent: ['ai.generatetext', 'ai.streamtext', 'ai.generateobject', 'ai.streamobject'],
    step: ['ai.embed', 'ai.embedmany'],
  },
  'openinference.span.kind': {
    llm: ['llm', 'embedding'],
    tool: ['tool'],
    agent: ['agent'],
    chain: ['chain'],
    step: ['retriever', 'reranker', 'guardrail', 'evaluator', 'prompt'],
  },
  'gen_ai.operation.name': {
    llm: ['chat', 'text_completion', 'generate_content', 'embeddings', 'call_llm'],
    tool: ['execute_tool'],
    agent: ['invoke_agent'],
    workflow: ['invoke_workflow'],
    step: ['create_agent', 'retrieval', 'rerank', 'agent_step', 'execute_task'],
  },
  'traceloop.span.kind': { tool: ['tool'], agent: ['agent'], workflow: ['workflow'], chain: ['task'] },
  'llm.request.type': { llm: ['chat', 'completion', 'embedding', 'rerank'] },
};

const usage = (...names: string[]): string[] => names.map((name) => `gen_ai.usage.${name}`);

/** Where OpenLLMetry and the Vercel AI SDK put their users' own keys. */
const metadata = (name: string): string[] =>
  ['traceloop.association.properties', 'ai.telemetry.metadata', 'ai.settings.context'].map((at) => `${at}.${name}`);

/** The attributes that carry each meaning. */
export const KEYS = {
  agent: ['gen_ai.agent.name', 'agent.name', 'ai.telemetry.functionId'],
  /** Names whatever the span is. */
  entity: ['traceloop.entity.name', 'graph.node.id'],
  conversation: ['gen_ai.conversation.id', 'session.id', ...metadata('session_id'), ...metadata('sessionId')],
  user_id: ['user.id', 'enduser.id', ...metadata('user_id'), ...metadata('userId')],
  objective_type: metadata('objective_type'),
  feature: metadata('feature'),
  version: metadata('version'),

  provider: ['gen_ai.provider.name', 'llm.provider', 'gen_ai.system', 'llm.system', 'ai.model.provider'],
  model_requested: ['gen_ai.request.model', 'llm.request.model_name', 'ai.model.id'],
  model_served: ['gen_ai.response.model', 'llm.response.model_name', 'ai.response.model'],
  /** Stands in for either of the two above. */
  model: ['llm.model_name', 'embedding.model_name'],
  parameters: ['llm.invocation_parameters', 'embedding.invocation_parameters'],
  finish_reason: ['gen_ai.response.finish_reasons', 'llm.finish_reason', 'ai.response.finishReason'],

  input_tokens: [
    ...usage('input_tokens', 'prompt_tokens'),
    'llm.token_count.prompt',
    'ai.usage.inputTokens',
    'ai.usage.promptTokens',
    'ai.usage.tokens',
  ],
  output_tokens: [
    ...usage('output_tokens', 'completion_tokens'),
    'llm.token_count.completion',
    'ai.usage.outputTokens',
    'ai.usage.completionTokens',
  ],
  cache_read_tokens: [
    ...usage('cache_read.input_tokens', 'cache_read_input_tokens', 'input_cached_tokens', 'cache_read_tokens'),
    ...usage('details.cache_read_tokens', 'input_tokens.cached'),
    'llm.token_count.prompt_details.cache_read',
    'ai.usage.inputTokenDetails.cacheReadTokens',
    'ai.usage.cachedInputTokens',
  ],
  cache_write_tokens: [
    ...usage('cache_write.input_tokens', 'cache_creation.input_tokens', 'cache_creation_input_tokens'),
    ...usage('cache_write_input_tokens', 'input_cache_creation', 'cache_write_tokens'),
    ...usage('details.cache_write_tokens', 'input_tokens.cache_write'),
    'llm.token_count.prompt_details.cache_write',
    'ai.usage.inputTokenDetails.cacheWriteTokens',
  ],
  reasoning_tokens: [
    ...usage('reasoning.output_tokens', 'reasoning_tokens'),
    'llm.usage.reasoning_tokens',
    'llm.token_count.completion_details.reasoning',
    'ai.usage.outputTokenDetails.reasoningTokens',
    'ai.usage.reasoningTokens',
  ],
  cost_usd: ['llm.cost.total', 'gen_ai.usage.cost', 'operation.cost'],
  input_cost: ['llm.cost.prompt', 'gen_ai.usage.input_cost'],
  output_cost: ['llm.cost.completion', 'gen_ai.usage.output_cost'],

  instructions: ['gen_ai.system_instructions'],
  /** A list of messages, or else text. */
  prompt: ['gen_ai.input.messages', 'ai.prompt.messages', 'ai.prompt', 'gen_ai.prompt'],
  answer: ['gen_ai.output.messages', 'gen_ai.completion'],
  input: [
    'gen_ai.tool.call.arguments',
    'ai.toolCall.args',
    'gen_ai.tool.args',
    'input.value',
    'traceloop.entity.input',
    'gcp.vertex.agent.tool_call_args',
  ],
  output: [
    'gen_ai.tool.call.result',
    'ai.toolCall.result',
    'output.value',
    'traceloop.entity.output',
    ...['ai.response', 'ai.result'].flatMap((prefix) => [`${prefix}.text`, `${prefix}.object`, `${prefix}.toolCalls`]),
    'gen_ai.output',
    'gcp.vertex.agent.tool_response',
  ],

  tool: ['gen_ai.tool.name', 'tool.name', 'ai.toolCall.name'],
  tool_call_id: ['gen_ai.tool.call.id', 'tool.id', 'ai.toolCall.id'],

  outcome: ['gen_ai.task.status', 'gen_ai.tool.status'],
  error_type: ['error.type'],
  exception_type: ['exception.type'],
  exception_message: ['exception.message'],

  score_name: ['gen_ai.evaluation.name'],
  score: ['gen_ai.evaluation.score.value'],
  explanation: ['gen_ai.evaluation.explanation'],
} satisfies Record<string, string[]>;

export type Meaning = keyof typeof KEYS;

/** The reserved attributes that label a session. */
export const LABELS = ['user_id', 'objective_type', 'feature', 'version'] as const;

/** The values of `outcome` that mean failure. */
export const FAILURES = new Set(['failure', 'error']);

/** Lists of messages that are spread over attributes, as `<prefix>.<index>.<path>`. */
export const SPREAD_LISTS = {
  'llm.input_messages': 'prompt',
  'llm.output_messages': 'answer',
  'gen_ai.prompt': 'prompt',
  'gen_ai.completion': 'answer',
} as const;

/** The parts of such a path that only name what they wrap. */
export const WRAPPERS = new Set(['message', 'message_content', 'tool_call']);

/** A model call's parameters, which become `param.<name>`. */
export const PARAMETER = /^(?:gen_ai\.request\.|ai\.settings\.(?!context\.|runtimeContext\.))/;

/** Events that each carry one message of a prompt, and its role. */
export const MESSAGE_EVENTS = new Map([
  ['gen_ai.system.message', 'system'],
  ['gen_ai.user.message', 'user'],
  ['gen_ai.assistant.message', 'assistant'],
  ['gen_ai.tool.message', 'tool'],
]);
export const CHOICE_EVENT = 'gen_ai.choice';
export const DETAILS_EVENT = 'gen_ai.client.inference.operation.details';
/** Events whose attributes read like a span's. */
export const CONTENT_EVENTS = new Set([DETAILS_EVENT, 'gen_ai.content.prompt', 'gen_ai.content.completion']);
export const EXCEPTION_EVENTS = new Set(['exception', 'gen_ai.client.operation.exception']);
export const EVALUATION_EVENT = 'gen_ai.evaluation.result';

/** The fields of a message that hold its text or its parts. */
export const PART_LISTS = new Set(['content', 'parts', 'contents']);
/** The `type` of a message's part, in the GenAI, OpenAI, Anthropic and Vercel dialects. */
export const PART_TYPES = {
  text: new Set<unknown>(['text', 'input_text', 'output_text', undefined]),
  call: new Set<unknown>(['tool_call', 'tool-call', 'tool_use']),
  result: new Set<unknown>(['tool_call_response', 'tool-result', 'tool_result']),
};
/** Where a tool result's part holds each field of a message. */
export const RESULT_KEYS = {
  tool_call_id: ['id', 'toolCallId', 'tool_use_id', 'toolUseId'],
  name: ['name', 'toolName'],
  content: ['response', 'result', 'output', 'content'],
};

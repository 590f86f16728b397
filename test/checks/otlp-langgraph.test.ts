import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { pythonWith } from '../support/python.js';
import { useServer } from '../support/server.js';

const server = useServer();
const ANSWER = 'Yes, take a warm coat: it is snowing.';

/** Speaks OpenAI's chat API: asks for the weather, then answers. */
async function scriptedModel() {
  const model = createServer(async (request, response) => {
    const isFirst = ((await json(request)) as any).messages.length === 1;
    const call = { id: 'call_1', type: 'function', function: { name: 'weather', arguments: '{"city":"Oslo"}' } };
    const message = { role: 'assistant', ...(isFirst ? { content: null, tool_calls: [call] } : { content: ANSWER }) };
    const usage = isFirst
      ? { prompt_tokens: 100, completion_tokens: 20, total_tokens: 120 }
      : { prompt_tokens: 150, completion_tokens: 30, total_tokens: 180, prompt_tokens_details: { cached_tokens: 64 } };
    const choices = [{ index: 0, message, finish_reason: isFirst ? 'tool_calls' : 'stop' }];
    response.setHeader('content-type', 'application/json');
    response.end(
      JSON.stringify({ id: 'c', object: 'chat.completion', model: 'gpt-4o-mini-2024-07-18', choices, usage }),
    );
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void model.close());
  await once(model, 'listening');
  return `http://127.0.0.1:${(model.address() as AddressInfo).port}`;
}

it('records a LangGraph agent through OpenInference and the stock Python exporter', { timeout: 400_000 }, async () => {
  const python = await pythonWith([
    'langgraph==1.3.6',
    'langchain-core==1.9.8',
    'langchain-openai==1.8.11',
    'openinference-instrumentation-langchain==0.1.90',
    'opentelemetry-sdk==1.46.2',
    'opentelemetry-exporter-otlp-proto-http==1.46.2',
  ]);
  const env = {
    OPENAI_BASE_URL: await scriptedModel(),
    OPENAI_API_KEY: 'scripted',
    LANGSMITH_TRACING: 'false',
    OTEL_EXPORTER_OTLP_ENDPOINT: server.url,
    OTEL_EXPORTER_OTLP_HEADERS: `Authorization=Bearer%20${server.key}`,
    OTEL_EXPORTER_OTLP_COMPRESSION: 'gzip',
    OTEL_RESOURCE_ATTRIBUTES: 'objective_type=forecast',
  };
  const program = fileURLToPath(new URL('programs/langgraph_agent.py', import.meta.url));
  expect((await promisify(execFile)(python, [program], { env })).stderr).toBe('');
  await server.settled();

  const sessions = await server.all('/api/v1/sessions');
  expect(sessions).toMatchObject([
    {
      objective: 'Do I need a warm coat in Oslo today?',
      objective_type: 'forecast',
      context_trace_id: 'trip-planning',
      status: 'ok',
      task_count: 1,
      llm_calls: 2,
      tool_calls: 1,
      input_tokens: 250,
      output_tokens: 50,
    },
  ]);

  const path = `/api/v1/sessions/${sessions[0].session_id}`;
  const { nodes } = await server.get(`${path}/graph`);
  const lineage = (id: string): string => {
    const node = nodes.find((candidate: any) => candidate.step_id === id);
    return `${node.parent_step_id ? `${lineage(node.parent_step_id)} > ` : ''}${node.kind} ${node.name}`;
  };
  const turn = ['', ' > llm ChatOpenAI', ' > step tools_condition'].map((end) => `task forecaster > step think${end}`);
  const tools = ['task forecaster > step tools', 'task forecaster > step tools > tool weather'];
  expect(nodes.map((node: any) => lineage(node.step_id)).sort()).toEqual(
    ['task forecaster', ...turn, ...tools, ...turn].sort(),
  );

  const events = await server.all(`${path}/events`);
  expect(events.findLast((event: any) => event.event_type === 'llm.ended')).toMatchObject({
    model_requested: 'gpt-4o-mini',
    model_served: 'gpt-4o-mini-2024-07-18',
    cache_read_tokens: 64,
    messages: [
      { role: 'user' },
      { role: 'assistant', tool_calls: expect.stringContaining('Oslo') },
      { role: 'tool', content: 'It is snowing heavily in Oslo this afternoon.' },
    ],
    output: ANSWER,
  });
});

import type { Command } from 'commander';
import { demoRuns } from '#lib/demo';
import { now } from '#lib/events';
import type { GraphNode } from '#lib/queries';
import { ApiClient } from '../api-client.js';
import { CommandError, plain } from '../terminal.js';

interface Totals {
  objective: string;
  status: string;
  task_count: number;
  llm_calls: number;
  tool_calls: number;
  failed_steps: number;
  cost_usd: number;
}

async function explainFailure(api: ApiClient, session: string): Promise<void> {
  const { nodes } = await api.get<{ nodes: GraphNode[] }>(`/api/v1/sessions/${session}/graph`);
  const failed = nodes.findLast((node) => node.kind === 'tool' && node.status === 'error')!;
  const path = `/api/v1/sessions/${session}/steps/${failed.step_id}/why`;
  console.log(`\nWhy did the last tool call of the failing run happen?\n`);
  (await api.all<GraphNode>(path)).forEach(({ kind, name, status, error_type }, depth) => {
    console.log(plain(`  ${'  '.repeat(depth)}${kind}: ${name} [${error_type ?? status}]`));
  });
  console.log('\nAsk it yourself:\n');
  for (const route of [
    path,
    '/api/v1/metrics/tool_failure_rate?window=1h&group_by=tool',
    '/api/v1/alerts',
    '/api/v1/ledger/checkpoint',
  ]) {
    console.log(`  curl -H "Authorization: Bearer $CAUSELOG_API_KEY" '${api.url}${route}'`);
  }
}

export function addDemoCommand(program: Command): void {
  program
    .command('demo')
    .description('record three runs of a small BabyAGI-style agent whose model answers are scripted')
    .action(async () => {
      const api = ApiClient.fromEnv();
      const runs = demoRuns(Date.now().toString(36), now());
      const { rejected } = await api.sendEvents(runs.flatMap((run) => run.events));
      if (rejected.length > 0) throw new CommandError(`The server rejected a demo event: ${rejected[0]!.reason}`);
      if (!(await api.settled()))
        throw new CommandError('The events were accepted but are not queryable yet. Is `causelog ingest` running?');

      console.log('Recorded three demo runs. The agent is real code; its model and tools give scripted answers.\n');
      for (const { session_id } of runs) {
        const run = await api.get<Totals>(`/api/v1/sessions/${session_id}`);
        console.log(plain(`  ${session_id}  ${run.objective}`));
        console.log(
          `    ${run.status}: ${run.task_count} tasks, ${run.llm_calls} model calls, ${run.tool_calls} tool calls, ` +
            `${run.failed_steps} failed steps, $${run.cost_usd.toFixed(4)}`,
        );
      }
      await explainFailure(api, runs.at(-1)!.session_id);
    });
}

import { Inject, Injectable } from '@nestjs/common';
import { readMetric } from '#lib/analytics';
import { SETTINGS } from '#lib/settings';
import type { Settings } from '#lib/settings';
import { Database } from '#lib/store';
import type { Project } from '#lib/store';
import { Alerts } from './alerts.js';

const KIND = 'failure_rate';
const WATCHED = {
  task_failure_rate: 'tasks',
  llm_failure_rate: 'model calls',
  tool_failure_rate: 'tool calls',
} as const;
/** An alert resolves only this far under the threshold, so that a rate near it does not flap. */
const CLEAR_RATIO = 0.8;

const percent = (rate: number): string => `${Number((rate * 100).toFixed(1))}%`;

@Injectable()
export class FailureRateRule {
  constructor(
    private readonly database: Database,
    private readonly alerts: Alerts,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  async check(project: Project): Promise<void> {
    const { alert_window: window, alert_failure_rate: threshold, alert_min_steps } = this.settings;
    for (const metric of Object.keys(WATCHED) as (keyof typeof WATCHED)[]) {
      const { from, to, data } = await this.database.snapshot((sql) =>
        readMetric(sql, project, metric, { window, limit: 1 }),
      );
      const { value, count } = data[0]!;
      if (value === null || value < threshold * CLEAR_RATIO) {
        await this.alerts.resolve(project, KIND, metric);
      } else if (value >= threshold && count >= alert_min_steps) {
        const failed = Math.round(value * count);
        const summary = `${failed} of ${count} ${WATCHED[metric]} failed (${percent(value)}); the threshold is ${percent(threshold)}`;
        const link = `/api/v1/metrics/${metric}?from=${from}&to=${to}&group_by=agent,model,tool`;
        await this.alerts.raise(project, {
          kind: KIND,
          subject: metric,
          summary,
          evidence: { metric, value, count, threshold, from, to, link },
        });
      }
    }
  }
}

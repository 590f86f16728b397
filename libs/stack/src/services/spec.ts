import type { Ports } from '../ports.js';
import type { Tools } from '../provision/cache.js';
import type { Command } from '../system/command.js';

export type ServiceName = 'postgres' | 'redis' | 'kafka' | 'registry';

/** What a service is set up from. */
export interface Site {
  dataDir: string;
  tools: Tools;
  ports: Ports;
}

/** How to run one server. */
export interface ServiceSpec {
  name: ServiceName;
  ports: number[];
  /** Creates its folder and settings. Runs before every start. */
  prepare(): Promise<void>;
  command: Command;
  /** What it logs once it takes requests. */
  readyLine: string;
  afterStart?(): Promise<void>;
  stopSignal: NodeJS.Signals;
  /** Ends it at once, with any children. */
  killSignal: NodeJS.Signals;
}

import type { Command } from '../system/command.js';
import type { Tools } from './cache.js';

/** What an installation step works with. */
export interface Workshop {
  tools: Tools;
  /** Deleted when provisioning ends. */
  scratch: string;
  run(command: Command): Promise<void>;
}

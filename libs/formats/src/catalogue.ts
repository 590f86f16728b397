import type { Format, JsonRecord, Line } from './format.js';
import { agentChatConsole } from './formats/agentchat-console.js';
import { auditJson } from './formats/audit-json.js';
import { autogenConsole } from './formats/autogen-console.js';
import { autogenLog, autogenLogText } from './formats/autogen-log.js';
import { babyAgi } from './formats/babyagi.js';
import { bracketed } from './formats/bracketed.js';
import { causelog } from './formats/causelog.js';
import { messageLists } from './formats/message-lists.js';
import { otlp } from './formats/otlp.js';
import { react } from './formats/react.js';

/** In order of precedence: an event of ours may hold a list of messages, for one. */
export const JSON_FORMATS: Format<JsonRecord>[] = [auditJson, causelog, otlp, autogenLog, messageLists];
export const TEXT_FORMATS: Format<Line>[] = [
  autogenLogText,
  autogenConsole,
  agentChatConsole,
  babyAgi,
  bracketed,
  react,
];

export const FORMAT_NAMES = [...new Set([...JSON_FORMATS, ...TEXT_FORMATS].map(({ name }) => name))].sort();

import { z } from 'zod';

export const faultShape = z.object({
  kind: z.enum(['checkpoint', 'segment', 'changed', 'text', 'deleted', 'inserted', 'hidden', 'derived']),
  message: z.string(),
  session_id: z.string().optional(),
  event_id: z.string().optional(),
  number: z.number().optional().describe("The event's number in its session"),
  step_id: z.string().optional(),
  segment_id: z.string().optional(),
});

export type Fault = z.infer<typeof faultShape>;
export type Report = (fault: Fault) => void;

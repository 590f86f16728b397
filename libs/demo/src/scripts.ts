/** What the scripted tool and model answer for one task. */
export interface Answers {
  tool: string;
  input: string;
  /** One for each attempt; the last repeats. */
  outcomes: (string | { error: string; message: string })[];
  result: string;
  spawns?: string[];
}

export interface Script {
  name: string;
  objective: string;
  objective_type: string;
  /** By task. The first is the initial task. */
  answers: Record<string, Answers>;
}

const search = (input: string, found: string, result: string, spawns: string[] = []): Answers => ({
  tool: 'web_search',
  input,
  outcomes: [found],
  result,
  spawns,
});

const timeout = { error: 'timeout', message: 'No answer from billing.example.com after 8 s' };
const throttled = { error: 'rate_limit', message: '429 from billing.example.com: quota used up' };

const fetchInvoices = (region: string, outcome: typeof timeout, spawns: string[] = []): Answers => ({
  tool: 'billing_api',
  input: `GET /invoices?month=12&region=${region}`,
  outcomes: [outcome],
  result: `The ${region} invoices could not be fetched.`,
  spawns,
});

const NO_PRICES = 'acme.example/pricing: "Contact sales for a quote."';

export const SCRIPTS: Script[] = [
  {
    name: 'healthy',
    objective: 'Plan a two-day team offsite in Lisbon for 12 people',
    objective_type: 'planning',
    answers: {
      'Work out what the offsite needs': search(
        'team offsite checklist',
        'Venue, travel, agenda, meals, budget.',
        'We need a venue, flights and an agenda.',
        ['Shortlist venues in Lisbon', 'Price flights from Berlin'],
      ),
      'Shortlist venues in Lisbon': search(
        'Lisbon workshop room for 12, two days',
        'Casa do Rio, EUR 640 a day. Armazem 8, EUR 480 a day, projector included.',
        'Armazem 8 fits and costs least.',
        ['Check that Armazem 8 is free on 11 and 12 March'],
      ),
      'Price flights from Berlin': {
        tool: 'flight_search',
        input: 'BER-LIS, 10 to 13 March, 12 seats',
        outcomes: [{ error: 'timeout', message: 'No answer after 8 s' }, 'Direct, EUR 212 each, 14 seats left.'],
        result: 'Flights come to EUR 2,544.',
      },
      'Check that Armazem 8 is free on 11 and 12 March': {
        tool: 'calendar',
        input: 'Armazem 8, 11-12 March',
        outcomes: ['Free on both days.'],
        result: 'The venue is free.',
        spawns: ['Write the agenda and the budget'],
      },
      'Write the agenda and the budget': {
        tool: 'write_file',
        input: 'offsite.md',
        outcomes: ['Wrote 1.8 kB.'],
        result: 'Day 1: strategy. Day 2: workshops. EUR 3,504 before meals and hotel.',
      },
    },
  },
  {
    name: 'looping',
    objective: "Find the price of Acme's enterprise plan",
    objective_type: 'research',
    answers: {
      "Search for Acme's enterprise pricing": search('Acme enterprise pricing', NO_PRICES, 'The page gives no price.', [
        "Look up what Acme's enterprise plan costs",
      ]),
      "Look up what Acme's enterprise plan costs": search('Acme enterprise plan cost', NO_PRICES, 'Still no price.', [
        "Find Acme's price list for enterprises",
      ]),
      "Find Acme's price list for enterprises": search('Acme enterprise price list', NO_PRICES, 'No list was found.', [
        "Search for Acme's enterprise pricing",
      ]),
    },
  },
  {
    name: 'failing',
    objective: "Reconcile December's invoices with the bank statement",
    objective_type: 'finance',
    answers: {
      'Load the bank statement': {
        tool: 'read_file',
        input: 'statements/december.csv',
        outcomes: ['412 payments in three currencies.'],
        result: 'The payments come from three regions.',
        spawns: ['Fetch the EU invoices', 'Fetch the US invoices', 'Fetch the APAC invoices'],
      },
      'Fetch the EU invoices': fetchInvoices('EU', timeout, ['Fetch the EU invoices one week at a time']),
      'Fetch the US invoices': fetchInvoices('US', timeout),
      'Fetch the APAC invoices': fetchInvoices('APAC', throttled),
      'Fetch the EU invoices one week at a time': fetchInvoices('EU', throttled),
    },
  },
];

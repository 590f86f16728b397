/** A request, or one record of it, that can never be stored. The message quotes none of the input. */
export class InvalidOtlp extends Error {}

/** A request that would take too much memory. It is refused whole. */
export class OtlpTooLarge extends Error {}

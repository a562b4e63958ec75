// The server's answers, as far as the page reads them. `openapi.yaml` describes them whole.

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {Record<string, number>} Counts */

/**
 * @typedef {object} Context What a view is drawn from.
 * @property {Me} me
 * @property {string} name The job or host in the address.
 * @property {Record<string, string>} query
 */

/**
 * @typedef {object} Me
 * @property {string} user
 * @property {boolean} may_start
 * @property {boolean} may_orchestrate
 * @property {boolean} sees_all_jobs
 * @property {Rule[]} rules
 * @property {string[]} functions
 */

/**
 * @typedef {object} Rule
 * @property {string | null} target
 * @property {string} function
 * @property {boolean} any_arguments
 * @property {(string | null)[]} args
 * @property {Record<string, string | null>} kwargs
 */

/**
 * @typedef {object} Job
 * @property {string} jid
 * @property {string} function
 * @property {unknown[]} args
 * @property {Record<string, unknown>} kwargs
 * @property {string} target
 * @property {string} target_type
 * @property {string} user
 * @property {"cli" | "api"} source
 * @property {string | null} note
 * @property {string} started
 * @property {string | null} ended
 * @property {string} state
 * @property {boolean} is_paused
 * @property {boolean} dry_run
 * @property {boolean} is_plan
 * @property {{by: string, time: string, terminate: boolean} | null} cancelled
 * @property {Counts} counts
 * @property {string | null} applied_by
 * @property {string | null} plan_expires
 * @property {string | null} applies_plan
 * @property {string | null} retry_of
 * @property {string | null} undo_of
 * @property {string | null} parent
 * @property {number} children
 */

/**
 * @typedef {object} Particulars
 * @property {string[]} retried_by
 * @property {string[]} undone_by
 * @property {{stage: number, stages: number, minions: string[]} | null} paused
 * @property {Record<string, unknown>} rollout
 * @property {number} uncollected
 * @property {Secrets} secrets
 * @property {Record<string, boolean>} may
 */

/** @typedef {Job & Particulars} Summary */
/** @typedef {{arg: number[], kwarg: string[], hosts: boolean, health: boolean}} Secrets */

/**
 * @typedef {object} JobHost
 * @property {string} id
 * @property {string} status
 * @property {string | null} cause
 * @property {string | null} why
 * @property {number | null} seconds
 * @property {Counts | null} states
 */

/** @typedef {{retcode: number | null, stdout: string | null, stderr: string | null}} Command */

/**
 * @typedef {object} StateResult
 * @property {number} number
 * @property {string} id
 * @property {string | null} name
 * @property {string} function
 * @property {string | null} sls
 * @property {string} outcome
 * @property {string | null} comment
 * @property {string[]} warnings
 * @property {number | null} milliseconds
 * @property {Command | null} command
 * @property {string | null} diff
 * @property {string | null} changes
 */

/**
 * @typedef {object} HostResult
 * @property {JobHost} host
 * @property {number | null} retcode
 * @property {number} attempts
 * @property {string[]} errors
 * @property {string | null} account
 * @property {string | null} output
 * @property {Command | null} command
 * @property {Counts} counts
 * @property {number} matched
 * @property {boolean} is_cut
 * @property {StateResult[]} states
 */

/** @typedef {{function: string, id: string | null, name: string | null, sls: string | null}} StateName */

/**
 * @typedef {object} FleetHost
 * @property {string} host
 * @property {string} status
 * @property {string | null} as_of
 * @property {string | null} jid
 * @property {string | null} scope
 * @property {string | null} why
 * @property {StateName[]} failed
 * @property {StateName[]} drifted
 * @property {StateName[]} pending
 * @property {StateName[]} every_run
 * @property {Counts} counts
 */

/**
 * @typedef {object} Author The job behind a change.
 * @property {string} jid
 * @property {string} function
 * @property {string} arguments
 * @property {string} user
 * @property {string | null} person
 * @property {string | null} note
 * @property {string | null} commit
 * @property {boolean | null} dirty
 * @property {string | null} undo_of
 */

/**
 * @typedef {object} Change
 * @property {number} id
 * @property {string} time
 * @property {string} host
 * @property {StateName} state
 * @property {string} result
 * @property {number} diff_bytes
 * @property {Author} job
 */

export {};

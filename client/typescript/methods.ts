// `make docs` writes this file from protocol/methods and protocol/results.

/** Every method, by its name on the wire. */
export interface Methods {
  /** Say how well a recorded context or brief served. */
  "assembly.feedback": { params: GiveFeedbackParams; result: Added };
  /** Recorded contexts and briefs, latest first: what went into each, at what cost, and its feedback. */
  "assembly.list": { params: ListAssembliesParams; result: Assemblies };
  /** A binding. */
  "binding.get": { params: GetBindingParams; result: Binding };
  /** Bindings, latest first. */
  "binding.list": { params: ListBindingsParams; result: Bindings };
  /** Find a message in any of a space's sessions, also one that was taken back. */
  "binding.locate": { params: LocateParams; result: Located };
  /** Free a name, if it is bound, by moving its session to the trash. */
  "binding.remove": { params: RemoveBindingParams; result: Nothing };
  /** In one step, set a binding's value and change its session, which begins if there is none. */
  "binding.write": { params: WriteBindingParams; result: Committed };
  /** What a model should see now, within a budget. It writes nothing, unless it is recorded. */
  "context.build": { params: BuildContextParams; result: Context };
  /** Each setting in force, and where it came from. */
  "daemon.config": { params: DaemonConfigParams; result: DaemonConfig };
  /**
   * The figures behind [`/metrics`](serving.md#metrics). Counts are since the daemon's start. It does not wait for
   * a rebuild or for the store. What it cannot get meanwhile is null.
   */
  "daemon.metrics": { params: MetricsParams; result: Metrics };
  /** Show that the daemon is alive. A client that waits long for a reply sends it over another connection. */
  "daemon.ping": { params: PingParams; result: Pong };
  /** Take in logs that were copied into the store, changed or removed while the daemon ran. */
  "daemon.reindex": { params: ReindexParams; result: Reindexed };
  /**
   * The daemon, its sessions by state, and anything that needs attention. It does not wait for a rebuild. While
   * `rebuild` is not null, the counts are of what has been read so far. `unusable_logs` has the ids of the
   * sessions that could be neither read nor repaired.
   */
  "daemon.status": { params: DaemonStatusParams; result: DaemonStatus };
  /** Finish the requests under way, and exit. */
  "daemon.stop": { params: StopParams; result: Stopping };
  /** The daemon's version, at once. One that has no such method is 0.1.0. */
  "daemon.version": { params: DaemonVersionParams; result: DaemonVersion };
  /** Note that one agent of a session gives another a task. The task enters that one's context. */
  "delegation.add": { params: DelegateParams; result: Added };
  /** A delegation that was added with `delegation.add`. */
  "delegation.get": { params: GetDelegationParams; result: Delegation };
  /** A session's delegations, latest first. A followed agent's sub-agents are among them, each with its `child`. */
  "delegation.list": { params: ListDelegationsParams; result: Delegations };
  /** Say how a delegated task stands. What came back enters the context of the agent that gave it. */
  "delegation.update": { params: UpdateDelegationParams; result: Delegation };
  /** The flags that await a person's review, latest first. */
  "flag.list": { params: ListFlagsParams; result: Flags };
  /** Close a flag with a person's verdict. */
  "flag.review": { params: ReviewFlagParams; result: SessionRecord };
  /** The folders that sessions work in, in order. */
  "folder.list": { params: ListFoldersParams; result: FolderPage };
  /** Follow agents' transcripts from now on, and reply when what is there has been taken in, and is searchable. */
  "follow.add": { params: FollowParams; result: Followed };
  /** What is followed. */
  "follow.list": { params: ListFollowedParams; result: Followed };
  /** Stop following. The sessions stay. */
  "follow.remove": { params: UnfollowParams; result: Unfollowed };
  /** Take in what is new in a followed transcript, and give what its agent is to be [told](hooks.md) now. */
  "hook.context": { params: HookContextParams; result: HookText };
  /** Summarize what pi is about to drop from its context, if `hooks_pi_summary` is on. */
  "hook.summary": { params: HookSummaryParams; result: HookText };
  /** Erase an item for good, and never learn it again from a session. */
  "memory.forget": { params: ForgetParams; result: Added };
  /** Memory's items, latest first. */
  "memory.list": { params: ListMemoryParams; result: MemoryItems };
  /** An agent's notes, which people edit by hand. */
  "memory.notes": { params: ReadNotesParams; result: Notes };
  /** The items of a scope that match a query, best first. */
  "memory.recall": { params: RecallMemoryParams; result: Recollection };
  /** Keep something across sessions. What the scope already has is not kept twice. */
  "memory.remember": { params: RememberParams; result: Added };
  /** Lay out the context that precedes the prompt in hand. A last turn that was interrupted gets a checkpoint. */
  "plugin.context": { params: LayOutContextParams; result: PluginContext };
  /** Read a message or a record on behalf of a session's agent, within the reach of `plugin.search`, and as masked. */
  "plugin.read": { params: ReadFromParams; result: Passage };
  /** Search a session and its sub-agents on behalf of its agent. Hits in any other session have secrets masked. */
  "plugin.search": { params: SearchFromParams; result: Hits };
  /** Take in what is new of one conversation, as following would, whether or not it is followed. */
  "plugin.sync": { params: SyncConversationParams; result: Synced };
  /** There: what to leave out of a session's export. The parameters are a `Want`. With only the id, nothing is. */
  "pull.abridge": { params: AbridgeParams; result: Abridgement };
  /** Here: which of those sessions have changed. What is known of any that a bucket no longer has is dropped. */
  "pull.compare": { params: CompareParams; result: Changed };
  /** Here: what earlier [pulls](pulling.md) have seen of a host. The `pull` methods are the steps of that command. */
  "pull.digests": { params: GetDigestsParams; result: Digests };
  /** There: the sessions in the buckets whose digests are no longer these. */
  "pull.list": { params: ListChangedParams; result: Listing };
  /** There: what is needed to find these sessions' copies in another store. */
  "pull.offer": { params: MakeOffersParams; result: Offers };
  /** Here: how much this store has of each. */
  "pull.plan": { params: PlanParams; result: Wants };
  /** Here: take in one session's export, whole or not at all. */
  "pull.store": { params: StoreParams; result: Stored };
  /** Note a decision, an observation, something that needs a person, or a task. */
  "record.add": { params: AddRecordParams; result: Added };
  /** A record, and each status that it has had. */
  "record.get": { params: GetRecordParams; result: TracedRecord };
  /** Records, latest first. */
  "record.list": { params: ListRecordsParams; result: Records };
  /** Take a decision back, for good. It leaves briefs, summaries and memory, and stays in the log. */
  "record.retract": { params: RetractRecordParams; result: SessionRecord };
  /** The messages and records of all sessions, archived too, that match a query, best first. */
  "search": { params: SearchParams; result: Hits };
  /** Change one session that `selection.list` gave, unless it is to be spared by now, or has been used since. */
  "selection.apply": { params: ApplySelectionParams; result: Applied };
  /** What a verb would do to the sessions that a [selector](selecting.md) chooses. It needs at least one filter. */
  "selection.list": { params: ListSelectionParams; result: Choices };
  /** Store messages, all or nothing, and reply when they are on disk. An unknown key starts a session. */
  "session.append": { params: AppendParams; result: Appended };
  /** Archive a session and compress its log. During a compaction, this happens when it ends. */
  "session.archive": { params: ArchiveParams; result: Entry };
  /** What someone who goes on with a session needs to know. A key that was cleared gives its last session's. */
  "session.brief": { params: BriefParams; result: Brief };
  /** Save what an agent is doing, for whoever goes on. One that is the same as the last is not saved again. */
  "session.checkpoint": { params: SaveCheckpointParams; result: Saved };
  /** A session's checkpoints, latest first. */
  "session.checkpoints": { params: ListCheckpointsParams; result: Checkpoints };
  /** Archive a session and free its key, so that the next message under that key starts anew. */
  "session.clear": { params: ClearParams; result: Entry };
  /** Summarize all but the recent messages. With nothing new, `compacted` is false and nothing is written. */
  "session.compact": { params: CompactParams; result: Compacted };
  /** Mark a session as finished. It is archived, with the reason `completed`. */
  "session.complete": { params: CompleteParams; result: Entry };
  /** Set on one session any of the [settings](settings.md) that a session can have. */
  "session.configure": { params: ConfigureParams; result: OwnSettings };
  /** Move a session and its sub-agents to the trash. Its key is free, and following does not bring it back. */
  "session.delete": { params: DeleteParams; result: Entry };
  /** A session's entry, its next timed transition, how full its context is, its own settings, and where it is from. */
  "session.describe": { params: DescribeParams; result: Description };
  /** The branches that a session was on, and the files and commits that it and its sub-agents changed and made. */
  "session.footprint": { params: FootprintParams; result: Footprint };
  /** The steps that are due within a time if nothing else happens, earliest first. It changes nothing. */
  "session.forecast": { params: ForecastParams; result: Forecast };
  /** Copy a conversation into a new session, which takes appends, and give the copy's entry. */
  "session.fork": { params: ForkParams; result: Entry };
  /** A session's entry. */
  "session.get": { params: GetParams; result: Entry };
  /** The built-in summary of the whole session as it is now, compacted or not. Nothing is written. */
  "session.handover": { params: HandoverParams; result: Handover };
  /** Take in a file, or every file under a folder. */
  "session.import": { params: ImportParams; result: Imported };
  /** Mark a session as broken off. It idles, with the reason `interrupted`. */
  "session.interrupt": { params: InterruptParams; result: Entry };
  /** Entries, latest message first, archived included. */
  "session.list": { params: ListParams; result: Entries };
  /** A page of the log. Each message is in its latest version, and marked `abandoned` if a rewind took it back. */
  "session.log": { params: LogParams; result: Lines };
  /** Keep a session from being archived by its timer, or keep one message in every context. */
  "session.pin": { params: PinParams; result: Entry };
  /** Turn by turn: the client that sent it, the model, and the settings in force. And who wrote each summary. */
  "session.provenance": { params: ProvenanceParams; result: Provenance };
  /** Messages, oldest first. */
  "session.read": { params: ReadParams; result: Messages };
  /** The messages of one session that bear most on a question, best first. No word is required to match. */
  "session.recall": { params: RecallParams; result: Recalled };
  /** Find the session that a person means. */
  "session.resolve": { params: ResolveParams; result: Entry };
  /** Make a session active and restart its idle clock. A cleared one gets its key back if that is free. */
  "session.restore": { params: RestoreParams; result: Entry };
  /** Make a conversation ready for an agent, and give the command that resumes it. One of no agent's is woken. */
  "session.resume": { params: ResumeParams; result: Resumable };
  /** Take messages back, or bring them back. They stay in the log, but are left out of reads, contexts and search. */
  "session.rewind": { params: RewindParams; result: Rewound };
  /** A session's changes of state, its compactions and how its context grew, without reading its log. */
  "session.timeline": { params: TimelineParams; result: Timeline };
  /** Give a session a title. */
  "session.title": { params: TitleParams; result: Entry };
  /** Bring a session back from the trash, with the sub-agents that went with it, and its key if that is free. */
  "session.undelete": { params: UndeleteParams; result: Entry };
  /** Copy the store as it is at this moment, while it goes on serving. */
  "store.backup": { params: BackupParams; result: BackedUp };
  /** Apply retention now. */
  "store.cleanup": { params: CleanupParams; result: Cleaned };
  /** Erase sessions for good, with their sub-agents and all that was derived or learned from them. */
  "store.purge": { params: PurgeParams; result: Purged };
  /** Sessions by state, by agent and by the days on which they had messages, and what the store takes on disk. */
  "store.stats": { params: StatsParams; result: Statistics };
  /** Move a task on, or back. */
  "task.update": { params: UpdateTaskParams; result: SessionRecord };
  /** Threads, which group flags and questions across sessions. `record.list` has what is in one. */
  "thread.list": { params: ListThreadsParams; result: Threads };
  /** Begin a thread, or give it a status. */
  "thread.set": { params: SetThreadParams; result: Thread };
  /** The sessions in the trash, latest deleted first. */
  "trash.list": { params: ListTrashParams; result: Trash };
  /** The tokens that were used, and what they cost at the API's list prices. Sub-agents count toward their parent. */
  "usage.report": { params: ReportUsageParams; result: UsageReport };
}

/** There: what to leave out of a session's export. The parameters are a `Want`. With only the id, nothing is. */
export interface AbridgeParams {
  /** The session's. */
  id: string;
  /** How many messages the other store has. */
  messages?: number;
  /** The seq up to which it has the events. */
  after?: number;
  /** The fingerprint of that line. */
  tip?: string;
}

/**
 * Which lines of an export a pull can do without. They are the first messages, which have this `layout` and
 * `digest`, and the events up to `after`, but for those in `events`. The export ends at `through`, whose line
 * has the fingerprint `tip`.
 */
export interface Abridgement {
  after: number;
  ancestors: Ancestor[];
  digest: string;
  events: number[];
  layout: number[];
  through: number;
  tip: string;
}

/** Note a decision, an observation, something that needs a person, or a task. */
export interface AddRecordParams {
  /** An id or a key. */
  session: string;
  /** `record` is a decision, `log` an observation; a `flag` needs a person. */
  kind: "flag" | "log" | "record" | "task";
  /** So that it can be understood alone. */
  content: string;
  /** From 0 to 1. */
  confidence?: number | null;
  /** To list and search it by. */
  tags?: string[];
  /** The record that it comes of, in any session. */
  parent_id?: string | null;
  /** The name of a thread, which begins with its first record. */
  thread?: string | null;
  /** A token of the caller's. A request that comes again with it is answered, and not carried out. */
  once?: string | null;
  /** For a decision: the one that it replaces, which then no longer stands. */
  supersedes?: string | null;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
}

/** The id of what a call added or acted on. */
export interface Added {
  id: string;
}

/**
 * A session that the lines of another refer to. `layout` has the lengths of its log's runs of events and of
 * messages, by turns. It is empty if no seq needs it.
 */
export interface Ancestor {
  id: string;
  layout: number[];
  sources: string[];
}

/** Store messages, all or nothing, and reply when they are on disk. An unknown key starts a session. */
export interface AppendParams {
  /** An id or a key. */
  session: string;
  /** Oldest first. Each has a `role` and `content`. */
  messages: Record<string, unknown>[];
  /** A conflict if a message or a rewind lies after it. */
  expected_seq?: number | null;
  /** As for `session.configure`. */
  settings?: Record<string, unknown>;
  /** A token of the caller's. A request that comes again with it is answered, and not carried out. */
  once?: string | null;
  /** Who sends it, for `session.provenance`. The default is its program's name. */
  client?: string | null;
  /** If this starts a session, begin it with the brief of that one. */
  brief_of?: string | null;
  /** If false, no session is woken or started and no timer moves. A cleared key means its last session. */
  wake?: boolean | null;
}

/**
 * A session after an append. `seq` is the last message's. `effect` says whether the session was `continued`,
 * `woken` from idle or archived, `new`, or `reset`: new because of `reset_at` or `after_archive`. With the last
 * two, `previous` is the session that it took over from, if any.
 */
export interface Appended {
  effect: "continued" | "new" | "reset" | "woken";
  id: string;
  previous: string | null;
  seq: number;
  status: "active" | "archived" | "compacting" | "idle";
}

/** A chosen session afterwards. `spared` is the reason if it was left as it was. */
export interface Applied {
  session: Entry;
  spared: string | null;
}

/** Change one session that `selection.list` gave, unless it is to be spared by now, or has been used since. */
export interface ApplySelectionParams {
  /** As in the list. */
  verb: "archive" | "clear" | "delete" | "restore";
  /** Its id. */
  session: string;
  /** As it was listed. */
  stamp: string;
  /** As in the list. `delete` takes sessions in these states, and archived ones. */
  status?: "active" | "archived" | "compacting" | "idle" | ("active" | "archived" | "compacting" | "idle")[] | null;
}

/** Archive a session and compress its log. During a compaction, this happens when it ends. */
export interface ArchiveParams {
  /** An id or a key. */
  session: string;
}

/** A page of assemblies. `tally` counts all the feedback by verdict, not only the page's. */
export interface Assemblies {
  assemblies: Assembly[];
  cursor: string | null;
  tally: Record<string, number>;
}

/** A recorded context or brief. `seqs` are spans, `[first, last]`, of the lines that went in. */
export interface Assembly {
  agent: string | null;
  at: string;
  budget: number;
  feedback: Feedback[];
  id: string;
  memories: string[];
  notes: string | null;
  of: "brief" | "context";
  recalled: number[];
  seqs: number[][];
  session: string;
  summarized: boolean;
  tokens: number;
}

/** Who wrote a summary. */
export interface Authorship {
  at: string;
  fallback: string | null;
  kept_from: number | null;
  seq: number;
  summarizer: string;
}

/** A finished backup. */
export interface BackedUp {
  bytes: number;
  path: string;
  problems: string[];
  sessions: number;
}

/** Copy the store as it is at this moment, while it goes on serving. */
export interface BackupParams {
  /** Absolute: a new folder, or one to make it in. */
  path: string;
  /** Send `progress` notifications, `{done, total}` in logs. */
  progress?: boolean;
}

/**
 * A framework's name for a conversation, with its session and its value. Its records are in the log after
 * `since`.
 */
export interface Binding {
  at: string;
  name: string;
  revision: string;
  session: string;
  since: number;
  value: unknown;
}

/** A page of bindings. */
export interface Bindings {
  bindings: Binding[];
  cursor: string | null;
}

/** What someone who goes on with a session needs to know. */
export interface Brief {
  assembly?: string;
  checkpoint: Checkpoint | null;
  decisions: SessionRecord[];
  delegations: Delegation[];
  flags: SessionRecord[];
  session: Entry;
  summary: string;
  tasks: SessionRecord[];
  text: string;
  tokens: number;
}

/** What someone who goes on with a session needs to know. A key that was cleared gives its last session's. */
export interface BriefParams {
  /** An id or a key. */
  session: string;
  /** For `text`, in tokens. */
  budget?: number;
  /** Record it as an assembly. */
  record?: boolean;
}

/** What a model should see now, within a budget. It writes nothing, unless it is recorded. */
export interface BuildContextParams {
  /** An id or a key. */
  session: string;
  /** In tokens. The default is `context_window`. */
  budget?: number | null;
  /** What the model is about to be asked. Older messages are recalled for it. */
  query?: string | null;
  /** The messages' shape. */
  format?: "anthropic" | "openai" | "openai-responses" | "sessiond";
  /** Only this agent's messages, and those that name no agent. */
  agent?: string | null;
  /** Record it as an assembly. */
  record?: boolean;
}

/** The sessions that are not as the last pull saw them. */
export interface Changed {
  sessions: string[];
}

/** A file, by its path in the repository's main folder. `session` and `seq` name a result that changed it. */
export interface ChangedFile {
  path: string;
  seq: number;
  session: string;
}

/** What an agent was doing at one moment. */
export interface Checkpoint {
  at: string;
  last_tool: string | null;
  seq: number;
  state: unknown;
  task: string | null;
}

/** A page of a session's checkpoints. */
export interface Checkpoints {
  checkpoints: Checkpoint[];
  cursor: string | null;
}

/**
 * A session that a selector chose. `spared` is the reason to leave it as it is, if there is one. `subagents` is
 * how many would be deleted with it.
 */
export interface Choice {
  session: Entry;
  spared: string | null;
  stamp: string;
  subagents: number;
}

/**
 * A page of the sessions that a selector chose. `already` counts those that are left out since they need no
 * change. So a page may be empty, and have a `cursor`.
 */
export interface Choices {
  already: number;
  choices: Choice[];
  cursor: string | null;
}

/** The outcome of applying retention. */
export interface Cleaned {
  bytes_after: number;
  bytes_before: number;
  erased: Retired[];
  spared: Retired[];
  trashed: Retired[];
}

/** Apply retention now. */
export interface CleanupParams {
  /** Only say what it would do. */
  dry_run?: boolean;
  /** In place of the setting. A rule's value holds if it is longer. */
  delete_after?: string | null;
  /** In place of the setting. */
  empty_trash_after?: string | null;
  /** In place of the setting. */
  disk_budget?: string | null;
  /** Erase no session but these, such as those that a dry run named. */
  erase_only?: string[] | null;
}

/** Archive a session and free its key, so that the next message under that key starts anew. */
export interface ClearParams {
  /** An id or a key. */
  session: string;
}

/** A tool's result, as far as a context has room for it. */
export interface ClippedResult {
  call_id: string;
  text: string;
}

/**
 * A commit, and the result of the call that made it. `hash` is as long as the agent saw it, and null if it never
 * did.
 */
export interface Commit {
  branch: string | null;
  hash: string | null;
  seq: number;
  session: string;
  subject: string;
}

/** A binding's session and revision after a write. */
export interface Committed {
  revision: string;
  session: string;
}

/** Summarize all but the recent messages. With nothing new, `compacted` is false and nothing is written. */
export interface CompactParams {
  /** An id or a key. */
  session: string;
  /** Compaction settings for this call. Each can also be a parameter of its own. */
  settings?: Record<string, unknown>;
}

/** The outcome of a compaction, when it is done. `summarizer` and `fallback` are there if it compacted. */
export interface Compacted {
  compacted: boolean;
  fallback?: string | null;
  summarizer?: string;
  summary: string;
  tokens_after: number;
  tokens_before: number;
}

/** A compaction in a session's timeline. */
export interface Compaction {
  at: string;
  kept_from: number;
  seq: number;
  summarizer: string;
  tokens_after: number;
  tokens_before: number;
}

/** Here: which of those sessions have changed. What is known of any that a bucket no longer has is dropped. */
export interface CompareParams {
  /** What the other machine is called here. */
  host: string;
  /** Some or all of those from `pull.list`. */
  buckets: Record<string, Record<string, string>>;
}

/** Mark a session as finished. It is archived, with the reason `completed`. */
export interface CompleteParams {
  /** An id or a key. */
  session: string;
  /** Why, or what else is worth knowing. */
  note?: string | null;
}

/** Set on one session any of the [settings](settings.md) that a session can have. */
export interface ConfigureParams {
  /** An id or a key. */
  session: string;
  /** By name, spelled as in config.toml. Null unsets one. */
  settings: Record<string, unknown>;
}

/**
 * What a model should see. `system` is there in the `anthropic` format, as blocks if it has a cache mark.
 * `assembly` is there if it is recorded.
 */
export interface Context {
  assembly?: string;
  messages: unknown[];
  system?: string | unknown[];
  tokens: number;
}

/**
 * How full a session's context is. `reported` lists which of `tokens` and `window` its agent has reported. The
 * others are our estimate and setting.
 */
export interface ContextUse {
  kept_from: number | null;
  problem: string | null;
  reported: ("tokens" | "window")[];
  scale: number;
  tokens: number;
  trigger: number;
  window: number;
}

/** The settings in force. `rules` are all of them, or those that match the session. */
export interface DaemonConfig {
  error: string | null;
  path: string;
  rules: RuleSettings[];
  settings: Setting[];
}

/** Each setting in force, and where it came from. */
export interface DaemonConfigParams {
  /** Show this session's, or a new one's under this key. */
  session?: string | null;
}

/** The running daemon and the state of its store. */
export interface DaemonStatus {
  database: SharedDatabase | null;
  following: string[];
  home: string;
  next_deadline: string | null;
  pid: number;
  problems: string[];
  rebuild: Rebuild | null;
  sessions: Record<string, number>;
  socket: string;
  started_at: string;
  store: string;
  systemd: boolean;
  unclean_stop: UncleanStop | null;
  unknown_records: UnknownRecords[];
  unusable_logs: string[];
  version: string;
}

/**
 * The daemon, its sessions by state, and anything that needs attention. It does not wait for a rebuild. While
 * `rebuild` is not null, the counts are of what has been read so far. `unusable_logs` has the ids of the
 * sessions that could be neither read nor repaired.
 */
export type DaemonStatusParams = Record<string, never>;

/** The release that a daemon is of. */
export interface DaemonVersion {
  version: string;
}

/** The daemon's version, at once. One that has no such method is 0.1.0. */
export type DaemonVersionParams = Record<string, never>;

/** A day, with the number of sessions that had a message on it. */
export interface Day {
  sessions: number;
  start: string;
}

/** Note that one agent of a session gives another a task. The task enters that one's context. */
export interface DelegateParams {
  /** An id or a key. */
  session: string;
  /** The agent that gives it, as its messages' `agent` names it. */
  by: string;
  /** The agent that gets it. */
  to: string;
  /** What to do. */
  task: string;
  /** A token of the caller's. A request that comes again with it is answered, and not carried out. */
  once?: string | null;
}

/** A task that one agent gave another. `child` is the sub-agent's own session, if it has one. */
export interface Delegation {
  at: string;
  by: string;
  child: string | null;
  id: string;
  result: string | null;
  session: string;
  status: "done" | "failed" | "pending" | "running";
  task: string;
  to: string;
}

/** A page of delegations. */
export interface Delegations {
  cursor: string | null;
  delegations: Delegation[];
}

/** Move a session and its sub-agents to the trash. Its key is free, and following does not bring it back. */
export interface DeleteParams {
  /** An id or a key. */
  session: string;
}

/** A session's entry, its next timed transition, how full its context is, its own settings, and where it is from. */
export interface DescribeParams {
  /** An id or a key. */
  session: string;
}

/**
 * A session in detail. `appendable` is false if it is followed, or kept for a framework. `owed_actions` says how
 * many of each it is owed.
 */
export interface Description {
  appendable: boolean;
  context: ContextUse;
  cwd: string | null;
  followed: boolean;
  model: string | null;
  next: Transition | null;
  owed_actions: Record<string, number>;
  pinned: boolean;
  reason: string;
  relation: string | null;
  seq: number;
  session: Entry;
  settings: Record<string, unknown>;
  since: string;
  source: string | null;
  usage: Usage;
}

/**
 * What earlier pulls have seen of a host's store, in brief. Sessions are in 256 buckets, by a hash of their id.
 * A bucket's digest covers its sessions' versions.
 */
export interface Digests {
  digests: Record<string, string>;
}

/** What each part of the store takes on disk, and what is free. Each is in bytes. */
export interface Disk {
  archive: number;
  cache: number;
  free: number;
  logs: number;
  other: number;
  trash: number;
}

/**
 * Something that is due to happen to a session, and the setting that calls for it. `key` is also that of a
 * cleared session. On a trial, `was` is the time as things stand, and null is never.
 */
export interface DueStep {
  at: string | null;
  id: string;
  key: string | null;
  setting: string;
  source: string;
  title: string | null;
  to: "active" | "archived" | "compacting" | "idle" | "erased" | "trashed";
  value: string;
  was?: string | null;
}

/**
 * A page of entries. `cursor` is null on the last page. With the filter `branch`, `file` or `commit`, `partial`
 * says whether a rebuild of the index may have left some out.
 */
export interface Entries {
  cursor: string | null;
  partial?: boolean;
  sessions: ListedEntry[];
}

/** A session, as lists show it. */
export interface Entry {
  agent: string | null;
  branch: string | null;
  host: string | null;
  id: string;
  key: string | null;
  lastKey: string | null;
  lastMessageAt: string;
  messageCount: number;
  next: Transition | null;
  parentId: string | null;
  pinned: boolean;
  project: string | null;
  startedAt: string;
  status: "active" | "archived" | "compacting" | "idle";
  summary: string;
  title: string | null;
}

/** A verdict on an assembly. */
export interface Feedback {
  at: string;
  id: string;
  note: string | null;
  verdict: "good" | "irrelevant" | "missing_memory" | "other" | "stale_included" | "too_large";
}

/** A page of flags that await review. */
export interface Flags {
  cursor: string | null;
  flags: SessionRecord[];
}

/** A page of folders. */
export interface FolderPage {
  cursor: string | null;
  folders: string[];
}

/** Follow agents' transcripts from now on, and reply when what is there has been taken in, and is searchable. */
export interface FollowParams {
  /** Each in its usual folders. */
  agents?: ("claude" | "codex" | "copilot-cli" | "gemini" | "openclaw" | "opencode" | "pi")[];
  /** Other folders or files, absolute. They need not exist yet. */
  paths?: string[];
  /** `HOME`, and the variables that move agents' folders. The default is the daemon's. */
  environment?: Record<string, string> | null;
  /** Send `progress` notifications: `{done, total}` in bytes, and `searchable_files` of `files`. */
  progress?: boolean;
}

/** The places that are followed, and their problems. */
export interface Followed {
  followed: Place[];
  problems: string[];
}

/**
 * What a session did. The latest branch is the last. `more` says that the limit has left some out, and `partial`
 * that a rebuild of the index may have.
 */
export interface Footprint {
  branches: string[];
  commits: Commit[];
  files: ChangedFile[];
  more: boolean;
  partial: boolean;
  project: string | null;
}

/** The branches that a session was on, and the files and commits that it and its sub-agents changed and made. */
export interface FootprintParams {
  /** An id or a key. */
  session: string;
  /** At most this many files, and as many commits. */
  limit?: number;
}

/**
 * A page of steps, and how many of each kind there are in all. A disk budget can erase a session sooner than any
 * step says.
 */
export interface Forecast {
  counts: Record<string, number>;
  cursor: string | null;
  has_disk_budget: boolean;
  steps: DueStep[];
}

/** The steps that are due within a time if nothing else happens, earliest first. It changes nothing. */
export interface ForecastParams {
  /** A duration, such as `24h`. */
  within: string;
  /** Give only the steps that would differ with these [on trial](lifecycle.md#what-comes-next). */
  settings?: Record<string, unknown>;
  /** Only those whose key matches this glob, such as `cron:*`. A cleared one goes by the key that it had. */
  key?: string | null;
  /** Only this agent's. */
  agent?: string | null;
  /** Only sessions in this state, or in these. */
  status?: "active" | "archived" | "compacting" | "idle" | ("active" | "archived" | "compacting" | "idle")[] | null;
  /** Only those whose agent worked in this folder. */
  cwd?: string | null;
  /** Only those whose last message is at or after this time, age or day. */
  since?: string | null;
  /** Only those whose last message is before this time, age or day. */
  before?: string | null;
  /** The size of a page. */
  limit?: number;
  /** From the page before. */
  cursor?: string | null;
}

/** Erase an item for good, and never learn it again from a session. */
export interface ForgetParams {
  /** As it was returned when it was added. */
  id: string;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
}

/** Copy a conversation into a new session, which takes appends, and give the copy's entry. */
export interface ForkParams {
  /** An id or a key. */
  session: string;
  /** The last `seq` to copy. */
  at?: number | null;
  /** A key for the copy. */
  key?: string | null;
}

/** A binding. */
export interface GetBindingParams {
  /** The framework, or one use of it. */
  space: string;
  /** The framework's name for the conversation. */
  name: string;
}

/** A delegation that was added with `delegation.add`. */
export interface GetDelegationParams {
  /** As it was returned when it was added. */
  id: string;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
}

/** Here: what earlier [pulls](pulling.md) have seen of a host. The `pull` methods are the steps of that command. */
export interface GetDigestsParams {
  /** What the other machine is called here. */
  host: string;
}

/** A session's entry. */
export interface GetParams {
  /** An id or a key. */
  session: string;
}

/** A record, and each status that it has had. */
export interface GetRecordParams {
  /** As it was returned when it was added. */
  id: string;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
}

/** Say how well a recorded context or brief served. */
export interface GiveFeedbackParams {
  /** The assembly's. */
  id: string;
  /** What was right or wrong with it. */
  verdict: "good" | "irrelevant" | "missing_memory" | "other" | "stale_included" | "too_large";
  /** Why, or what else is worth knowing. */
  note?: string | null;
  /** A token of the caller's. A request that comes again with it is answered, and not carried out. */
  once?: string | null;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
}

/** A hand-over note in Markdown. It is empty if the session has nothing to tell. */
export interface Handover {
  text: string;
}

/** The built-in summary of the whole session as it is now, compacted or not. Nothing is written. */
export interface HandoverParams {
  /** An id or a key. */
  session: string;
  /** For `text`, in tokens. */
  budget?: number;
}

/**
 * A message or a record that matches a query. `match` says whether it has `all` of the query's words, `some` of
 * them, or is near in `meaning`. `matches` are `[start, end]` in the snippet's characters. `record` is its id,
 * if the hit is a record. `abandoned` marks a message that a rewind took back, and `status` a decision that no
 * longer stands. Both come last.
 */
export interface Hit {
  abandoned?: boolean;
  agent: string | null;
  key: string | null;
  match: "all" | "meaning" | "some";
  matches: number[][];
  project: string | null;
  record?: string;
  role: string;
  seq: number;
  session: string;
  snippet: string;
  status?: string;
  timestamp: string;
  title: string | null;
}

/**
 * The outcome of a search. `partial` says that the index is still being rebuilt, or that embeddings have yet to
 * catch up.
 */
export interface Hits {
  hits: Hit[];
  partial: boolean;
}

/** Take in what is new in a followed transcript, and give what its agent is to be [told](hooks.md) now. */
export interface HookContextParams {
  /** The one that asks. */
  agent: "claude" | "codex" | "copilot-cli" | "gemini" | "openclaw" | "opencode" | "pi";
  /** `prompt` and `tool` are for an agent that tells of no compaction, which is then found in the transcript. */
  occasion: "compacted" | "compacting" | "prompt" | "resume" | "start" | "tool";
  /** The conversation's file, absolute. It need not exist yet. */
  transcript: string;
  /** The agent's own id. */
  conversation?: string;
  /** The folder that the agent works in. */
  cwd?: string | null;
  /** How the text is to name `sessions` to the agent. It is never run. */
  command?: string;
}

/** Summarize what pi is about to drop from its context, if `hooks_pi_summary` is on. */
export interface HookSummaryParams {
  /** The conversation's file, absolute. It need not exist yet. */
  transcript: string;
  /** The id of the first message that it keeps, if it keeps any. */
  first_kept?: string | null;
  /** How the text is to name `sessions` to the agent. It is never run. */
  command?: string;
}

/** Text for an agent's model, in one of sessiond's tags and with its secrets masked. It is null if there is none. */
export interface HookText {
  text: string | null;
}

/** Take in a file, or every file under a folder. */
export interface ImportParams {
  /** Absolute. */
  path: string;
  /** Which comes first in a date like 04/06/2026. */
  date_order?: "day" | "month" | null;
  /** Send `progress` notifications, `{done, total}` in bytes. */
  progress?: boolean;
  /** For times that name none: `Europe/Berlin`, `+02:00` or a value of `TZ`. The default is local time. */
  time_zone?: string | null;
}

/** The outcome of an import. */
export interface Imported {
  notes: Remark[];
  problems: Remark[];
  sessions: ImportedEntry[];
}

/** A session's entry, with what an import did to it. */
export interface ImportedEntry {
  added: number;
  agent: string | null;
  branch: string | null;
  file: string;
  host: string | null;
  id: string;
  key: string | null;
  lastKey: string | null;
  lastMessageAt: string;
  messageCount: number;
  next: Transition | null;
  outcome: "created" | "extended" | "unchanged";
  parentId: string | null;
  pinned: boolean;
  project: string | null;
  startedAt: string;
  status: "active" | "archived" | "compacting" | "idle";
  summary: string;
  title: string | null;
}

/** Mark a session as broken off. It idles, with the reason `interrupted`. */
export interface InterruptParams {
  /** An id or a key. */
  session: string;
  /** Why, or what else is worth knowing. */
  note?: string | null;
}

/** A change of a session's key. `key` is null where it was cleared, with a `reason` if a setting did that. */
export interface KeyChange {
  at: string;
  key: string | null;
  reason?: string;
  seq: number;
}

/** Lay out the context that precedes the prompt in hand. A last turn that was interrupted gets a checkpoint. */
export interface LayOutContextParams {
  /** An id or a key. */
  session: string;
  /** In tokens. A smaller `context_window` of the session's own holds. */
  budget: number;
  /** Whether to look for an interruption. Not in the middle of a turn. */
  with_brief?: boolean;
}

/**
 * How to make a context of an agent's own messages. It is the texts `before`, the agent's messages that follow
 * `last_dropped` and its results, and the texts `after`.
 */
export interface Layout {
  after: string[];
  before: string[];
  clipped: ClippedResult[];
  last_dropped: Reply | null;
}

/** What may still hold the text of purged sessions. */
export interface Left {
  backups: string[];
  files: string[];
  sessions: Relative[];
}

/** A page of a log. Pass `after` back for the next page. */
export interface Lines {
  after: number;
  lines: Record<string, unknown>[];
  more: boolean;
}

/** Recorded contexts and briefs, latest first: what went into each, at what cost, and its feedback. */
export interface ListAssembliesParams {
  /** Only in this session. The default is all, archived too. */
  session?: string | null;
  /** Only those with such feedback. */
  verdict?: "good" | "irrelevant" | "missing_memory" | "other" | "stale_included" | "too_large" | null;
  /** The size of a page. */
  limit?: number;
  /** From the page before. */
  cursor?: string | null;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
}

/** Bindings, latest first. */
export interface ListBindingsParams {
  /** The framework, or one use of it. */
  space: string;
  /** Only those in this group. */
  group?: string | null;
  /** The size of a page, which holds at most 500. */
  limit?: number;
  /** From the page before. */
  cursor?: string | null;
}

/** There: the sessions in the buckets whose digests are no longer these. */
export interface ListChangedParams {
  /** From `pull.digests`. */
  digests: Record<string, string>;
}

/** A session's checkpoints, latest first. */
export interface ListCheckpointsParams {
  /** An id or a key. */
  session: string;
  /** The size of a page. */
  limit?: number;
  /** From the page before. */
  cursor?: string | null;
}

/** A session's delegations, latest first. A followed agent's sub-agents are among them, each with its `child`. */
export interface ListDelegationsParams {
  /** An id or a key. */
  session: string;
  /** The size of a page. */
  limit?: number;
  /** From the page before. */
  cursor?: string | null;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
}

/** The flags that await a person's review, latest first. */
export interface ListFlagsParams {
  /** Only in this session. The default is all, archived too. */
  session?: string | null;
  /** Only in this thread. */
  thread?: string | null;
  /** The size of a page. */
  limit?: number;
  /** From the page before. */
  cursor?: string | null;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
}

/** The folders that sessions work in, in order. */
export interface ListFoldersParams {
  /** The size of a page. */
  limit?: number;
  /** From the page before. */
  cursor?: string | null;
}

/** What is followed. */
export type ListFollowedParams = Record<string, never>;

/** Memory's items, latest first. */
export interface ListMemoryParams {
  /** Only this scope's. */
  scope?: string | null;
  /** The size of a page. */
  limit?: number;
  /** From the page before. */
  cursor?: string | null;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
}

/** Entries, latest message first, archived included. */
export interface ListParams {
  /** Only sessions in this state, or in these. */
  status?: "active" | "archived" | "compacting" | "idle" | ("active" | "archived" | "compacting" | "idle")[] | null;
  /** Only those with a message at or after this time, age or day. */
  since?: string | null;
  /** Only those whose last message is before this. With `since`: those with any message between the two. */
  before?: string | null;
  /** The size of a page. 0 asks for the largest, 10,000. */
  limit?: number;
  /** From the page before. */
  cursor?: string | null;
  /** Only those whose agent worked in this folder. */
  cwd?: string | null;
  /** Only this session's forks, moves and sub-agents. */
  parent?: string | null;
  /** Leave out sub-agents whose parents are in the store. */
  top_level?: boolean;
  /** Add `cwd`, `relation` and `subagents`, their number, to each entry. */
  detail?: boolean;
  /** Only this agent's. */
  agent?: string | null;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
  /** Only those whose key matches this glob, such as `cron:*`. A cleared one goes by the key that it had. */
  key?: string | null;
  /** Only those from this host. */
  host?: string | null;
  /** Only in this [project](finding.md#projects): any folder of it, or its main folder's name. */
  project?: string | null;
  /** Only sessions that were on this git branch. */
  branch?: string | null;
  /** Only sessions that changed this file, or any in this folder. A relative path is a file's end. */
  file?: string | null;
  /** Only sessions that made this commit: 4 to 64 digits of its hash. */
  commit?: string | null;
  /** Only those with a message on this day, such as `yesterday` or a date. */
  on?: string | null;
  /** With `on`, or both `since` and `before`: only those whose last message is in that period. */
  by_last_message?: boolean;
}

/** Records, latest first. */
export interface ListRecordsParams {
  /** Only in this session. The default is all, archived too. */
  session?: string | null;
  /** Only of this kind. */
  kind?: "flag" | "log" | "record" | "task" | null;
  /** Only with this status. `open` also has tasks that are not done, and `standing` is for decisions. */
  status?: "blocked" | "done" | "in_progress" | "todo" | "retracted" | "superseded" | "open" | "reviewed" | "standing" | null;
  /** Only in this thread. */
  thread?: string | null;
  /** Only with this tag. */
  tag?: string | null;
  /** The size of a page. */
  limit?: number;
  /** From the page before. */
  cursor?: string | null;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
  /** With the kind `task`: include [agents' own todo lists](continuity.md#todo-lists). */
  todos?: boolean;
}

/** What a verb would do to the sessions that a [selector](selecting.md) chooses. It needs at least one filter. */
export interface ListSelectionParams {
  /** What is to be done to them. */
  verb: "archive" | "clear" | "delete" | "restore";
  /** Only those whose key matches this glob, such as `cron:*`. A cleared one goes by the key that it had. */
  key?: string | null;
  /** Only this agent's. */
  agent?: string | null;
  /** Only sessions in this state, or in these. */
  status?: "active" | "archived" | "compacting" | "idle" | ("active" | "archived" | "compacting" | "idle")[] | null;
  /** Only those whose agent worked in this folder. */
  cwd?: string | null;
  /** Only those whose last message is at or after this time, age or day. */
  since?: string | null;
  /** Only those whose last message is before this time, age or day. */
  before?: string | null;
  /** The size of a page. */
  limit?: number;
  /** From the page before. */
  cursor?: string | null;
}

/** Threads, which group flags and questions across sessions. `record.list` has what is in one. */
export interface ListThreadsParams {
  /** Only with this status. */
  status?: "blocked" | "open" | "resolved" | null;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
}

/** The sessions in the trash, latest deleted first. */
export interface ListTrashParams {
  /** The size of a page. */
  limit?: number;
  /** From the page before. */
  cursor?: string | null;
}

/** A session's entry, with the fields that `detail` adds. */
export interface ListedEntry {
  agent: string | null;
  branch: string | null;
  cwd?: string | null;
  host: string | null;
  id: string;
  key: string | null;
  lastKey: string | null;
  lastMessageAt: string;
  messageCount: number;
  next: Transition | null;
  parentId: string | null;
  pinned: boolean;
  project: string | null;
  relation?: string | null;
  startedAt: string;
  status: "active" | "archived" | "compacting" | "idle";
  subagents?: number;
  summary: string;
  title: string | null;
}

/**
 * The buckets that have changed. Each has its sessions' versions, by id. `unreadable` has the ids of logs that
 * cannot be used.
 */
export interface Listing {
  buckets: Record<string, Record<string, string>>;
  unreadable: string[];
}

/** Find a message in any of a space's sessions, also one that was taken back. */
export interface LocateParams {
  /** The framework, or one use of it. */
  space: string;
  /** What the message has in its field `ref`. */
  ref: string;
}

/** The place of a message. */
export interface Located {
  seq: number;
  session: string;
}

/** A page of the log. Each message is in its latest version, and marked `abandoned` if a rewind took it back. */
export interface LogParams {
  /** An id or a key. */
  session: string;
  /** Only lines after this `seq`. */
  after?: number;
  /** Only lines up to this `seq`. */
  through?: number | null;
  /** Only one kind of line. */
  only?: "events" | "messages" | null;
}

/** There: what is needed to find these sessions' copies in another store. */
export interface MakeOffersParams {
  /** From `pull.compare`. */
  sessions: string[];
}

/** Something that is kept across sessions. */
export interface MemoryItem {
  at: string;
  content: string;
  id: string;
  scope: string;
  source: MemorySource;
}

/** A page of memory's items. */
export interface MemoryItems {
  cursor: string | null;
  items: MemoryItem[];
}

/** Where an item of memory came from. */
export interface MemorySource {
  client: string | null;
  folder?: string;
  how: "learned" | "told";
  seq: number | null;
  session: string | null;
}

/** A page of messages. `more` says that the limit or the page size cut it short. */
export interface Messages {
  messages: Record<string, unknown>[];
  more: boolean;
}

/**
 * The requests for one method. `buckets` has how many fell under each of `bucket_seconds` but not the one
 * before, and last how many took longer. `seconds` is the time of them all. `refusals` are by their kind.
 */
export interface MethodMetrics {
  buckets: number[];
  refusals: Record<string, number>;
  seconds: number;
}

/** The daemon and its store, for monitors. */
export interface Metrics {
  actions_owed: number | null;
  bucket_seconds: number[];
  problems: number | null;
  requests: Record<string, MethodMetrics>;
  sessions: Record<string, number> | null;
  transitions: TransitionCount[];
}

/**
 * The figures behind [`/metrics`](serving.md#metrics). Counts are since the daemon's start. It does not wait for
 * a rebuild or for the store. What it cannot get meanwhile is null.
 */
export type MetricsParams = Record<string, never>;

/** A line of a log, and its time. */
export interface Moment {
  at: string;
  seq: number;
}

/** An agent's notes. `text` is null if there is no such file. */
export interface Notes {
  path: string;
  text: string | null;
}

/** The result of a method that has nothing to say. */
export type Nothing = Record<string, never>;

/**
 * A session that can be pulled. `sources` are the ids by which its copies are known. `started` puts sessions in
 * order.
 */
export interface Offer {
  id: string;
  is_subagent: boolean;
  parent: string | null;
  sources: string[];
  started: number;
  version: string;
}

/** The sessions that were asked for, less any that are gone. */
export interface Offers {
  offers: Offer[];
}

/** A session's own settings. `settings` are all that the session sets. */
export interface OwnSettings {
  settings: Record<string, unknown>;
}

/**
 * A message or a record as text, or a piece of a long one. `next_offset` is where the rest begins, or null at
 * its end.
 */
export interface Passage {
  next_offset: number | null;
  role: string;
  text: string;
  timestamp: string;
}

/** Keep a session from being archived by its timer, or keep one message in every context. */
export interface PinParams {
  /** An id or a key. */
  session: string;
  /** False unpins. */
  pinned?: boolean;
  /** The message to pin, in place of the session. */
  seq?: number | null;
}

/** Show that the daemon is alive. A client that waits long for a reply sends it over another connection. */
export interface PingParams {
  /** Also try the store's disk, and wait up to a second for it. */
  disk?: boolean;
}

/** A folder or file that is followed. */
export interface Place {
  agent: string | null;
  exists: boolean;
  path: string;
  sessions: number;
}

/** Here: how much this store has of each. */
export interface PlanParams {
  /** What the other machine is called here. */
  host: string;
  /** From `pull.offer`. */
  offers: Offer[];
}

/**
 * What an agent's model should see before its next prompt. `brief` is there if the last turn was interrupted,
 * and goes last.
 */
export interface PluginContext {
  brief: string | null;
  layout: Layout;
}

/** The answer to a ping. `disk_wait` is 0, or for how many seconds the store's disk has not answered. */
export interface Pong {
  disk_wait: number;
  pid: number;
  rebuild: Rebuild | null;
}

/** A page of a session's turns and summaries, with their origins. `generations` has the settings by their hashes. */
export interface Provenance {
  after: number;
  generations: Record<string, Record<string, unknown> | null>;
  more: boolean;
  summaries: Authorship[];
  turns: Turn[];
}

/** Turn by turn: the client that sent it, the model, and the settings in force. And who wrote each summary. */
export interface ProvenanceParams {
  /** An id or a key. */
  session: string;
  /** Only after this `seq`. */
  after?: number;
  /** The size of a page. */
  limit?: number;
}

/** Erase sessions for good, with their sub-agents and all that was derived or learned from them. */
export interface PurgeParams {
  /** Ids or keys, in the trash or not. */
  sessions: string[];
}

/** The outcome of a purge. `left` is what may still hold their text. */
export interface Purged {
  left: Left;
  memories: number;
  purged: string[];
}

/** Read a message or a record on behalf of a session's agent, within the reach of `plugin.search`, and as masked. */
export interface ReadFromParams {
  /** An id or a key. */
  session: string;
  /** The message's or the record's. */
  seq: number;
  /** The id of the session that has it, if that is another. */
  of?: string | null;
  /** The character to begin at. */
  offset?: number;
  /** Reach every session in the store. */
  everywhere?: boolean;
}

/** An agent's notes, which people edit by hand. */
export interface ReadNotesParams {
  /** The agent's. */
  name: string;
}

/** Messages, oldest first. */
export interface ReadParams {
  /** An id or a key. */
  session: string;
  /** Only this many, from the end. */
  last?: number | null;
  /** Only those after this `seq`. */
  after?: number | null;
  /** At most this many. */
  limit?: number | null;
  /** The message with this `seq`, and `limit` (3) on each side. */
  around?: number | null;
  /** With `last`: count back from just before this `seq`. */
  before?: number | null;
  /** With `around`: if a rewind took that message back, read its branch, marked `abandoned`. */
  branch?: boolean;
  /** Only messages with this role, or these. Counts are of those. */
  role?: "assistant" | "system" | "tool" | "user" | ("assistant" | "system" | "tool" | "user")[] | null;
  /** If false, leave out tools' calls and results. */
  tools?: boolean;
}

/**
 * How far the daemon is with rebuilding its catalog, for which requests wait. Both are numbers of logs. `total`
 * is null while it looks for those that it must read.
 */
export interface Rebuild {
  done: number;
  total: number | null;
}

/** The items of a scope that match a query, best first. */
export interface RecallMemoryParams {
  /** Whose memory it is, such as a project's or a user's. */
  scope: string;
  /** Any text. See [Search and recall](search.md). */
  query: string;
  /** One word is enough, as suits a question. */
  any_word?: boolean;
  /** The default is the setting `memory_recall_items`. */
  limit?: number | null;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
  /** As in `search`. The default is `best` for a question, and else `words`. */
  mode?: "best" | "meaning" | "words" | null;
}

/** The messages of one session that bear most on a question, best first. No word is required to match. */
export interface RecallParams {
  /** An id or a key. */
  session: string;
  /** Any text. See [Search and recall](search.md). */
  query: string;
  /** At most this many. */
  limit?: number;
}

/**
 * The messages of one session that bear on a question. `partial` says that the session's embeddings have yet to
 * catch up.
 */
export interface Recalled {
  messages: Record<string, unknown>[];
  partial: boolean;
}

/**
 * The items of memory that match a query. `exact` is how many of them, from the first, are there because they
 * have every word. `partial` says that the scope's embeddings have yet to catch up.
 */
export interface Recollection {
  exact: number;
  items: MemoryItem[];
  more: boolean;
  partial: boolean;
}

/**
 * A page of records. `partial` is there while the index is being rebuilt, and so some agents' todo lists may be
 * missing.
 */
export interface Records {
  cursor: string | null;
  partial?: boolean;
  records: SessionRecord[];
}

/** Take in logs that were copied into the store, changed or removed while the daemon ran. */
export type ReindexParams = Record<string, never>;

/** The store after a reindex. `sessions` is their number. */
export interface Reindexed {
  sessions: number;
}

/** A session that is related to a purged one. */
export interface Relative {
  id: string;
  relation: string;
}

/** A problem or a note about an imported file. */
export interface Remark {
  file: string;
  line: number | null;
  message: string;
}

/** Keep something across sessions. What the scope already has is not kept twice. */
export interface RememberParams {
  /** Whose memory it is, such as a project's or a user's. */
  scope: string;
  /** So that it can be understood alone. `memory_item_characters` limits it too. */
  content: string;
  /** The session that it is from. */
  session?: string | null;
  /** The line of that session that it is from. */
  seq?: number | null;
  /** The folder of the project that it is for, which `folders` goes by. */
  folder?: string | null;
  /** Who tells it. The default is its program's name. */
  client?: string | null;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
}

/** Free a name, if it is bound, by moving its session to the trash. */
export interface RemoveBindingParams {
  /** The framework, or one use of it. */
  space: string;
  /** The framework's name for the conversation. */
  name: string;
  /** A conflict unless it has this one, or with "" none. */
  expected_revision?: string | null;
}

/** A stored reply, with enough to find it among the agent's own. */
export interface Reply {
  call_id: string | null;
  opening: string;
  stored_at_ms: number;
}

/** The tokens that were used, and what they cost at the API's list prices. Sub-agents count toward their parent. */
export interface ReportUsageParams {
  /** What each row is for. Days come in order, and the others dearest first. */
  by?: "agent" | "day" | "model" | "project" | "session";
  /** Only what was used at or after this time. */
  since?: string | null;
  /** Only what was used before this time. */
  before?: string | null;
  /** Only this session, with its sub-agents. */
  session?: string | null;
  /** Only this agent's. */
  agent?: string | null;
  /** Only the sessions from this host. */
  host?: string | null;
  /** Only in this [project](finding.md#projects): any folder of it, or its main folder's name. */
  project?: string | null;
  /** Only sessions that were on this git branch. */
  branch?: string | null;
  /** Only sessions that changed this file, or any in this folder. A relative path is a file's end. */
  file?: string | null;
  /** Only sessions that made this commit: 4 to 64 digits of its hash. */
  commit?: string | null;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
  /** The zone of the days, such as `Europe/Berlin` or `+02:00`. The default is the daemon's. */
  time_zone?: string | null;
  /** At most this many rows: the latest days, or the dearest of the others. */
  limit?: number;
}

/** Find the session that a person means. */
export interface ResolveParams {
  /** An id, a key, a unique id prefix, a unique title, or a key that was cleared. */
  name: string;
  /** Leave a new key free: match only given titles, and id prefixes of 6 hex digits or more. */
  to_append?: boolean;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
}

/** Make a session active and restart its idle clock. A cleared one gets its key back if that is free. */
export interface RestoreParams {
  /** An id or a key. */
  session: string;
}

/**
 * A conversation that an agent can resume. `commands` are lists of arguments, to run in order in `cwd`; the last
 * opens the agent. `written` is null if the file was there.
 */
export interface Resumable {
  agent: string | null;
  commands: string[][] | null;
  cwd: string | null;
  followed: boolean;
  path: string | null;
  session: Entry;
  written: WrittenFile | null;
}

/** Make a conversation ready for an agent, and give the command that resumes it. One of no agent's is woken. */
export interface ResumeParams {
  /** An id or a key. */
  session: string;
  /** Move it to this agent, as a new session. */
  agent?: "claude" | "codex" | "copilot-cli" | "gemini" | "opencode" | "pi" | null;
  /** In tokens, for a file that is written. The default is half of `context_window`. */
  budget?: number | null;
  /** The folder to work in, in place of the session's. */
  cwd?: string | null;
  /** The folder for a move if the session has none. The default is `HOME`. */
  fallback_cwd?: string | null;
  /** `HOME`, and the variables that move agents' folders. The default is the daemon's. */
  environment?: Record<string, string> | null;
}

/** A session that retention picked, and why. */
export interface Retired {
  bytes: number;
  id: string;
  reason: string;
  title: string | null;
}

/** Take a decision back, for good. It leaves briefs, summaries and memory, and stays in the log. */
export interface RetractRecordParams {
  /** The decision's. */
  id: string;
  /** Why, or what else is worth knowing. */
  note?: string | null;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
}

/** Close a flag with a person's verdict. */
export interface ReviewFlagParams {
  /** As it was returned when it was added. */
  id: string;
  /** Any text. */
  verdict: string;
  /** A token of the caller's. A request that comes again with it is answered, and not carried out. */
  once?: string | null;
}

/** Take messages back, or bring them back. They stay in the log, but are left out of reads, contexts and search. */
export interface RewindParams {
  /** An id or a key. */
  session: string;
  /** This many, from the end. */
  last?: number | null;
  /** All after this `seq`. */
  after?: number | null;
  /** Spans of `seq`, `[first, last]`: exactly the messages in them are live from now on. */
  keep?: [number, number][] | null;
  /** A conflict if a message or a rewind lies after it. */
  expected_seq?: number | null;
  /** A token of the caller's. A request that comes again with it is answered, and not carried out. */
  once?: string | null;
}

/** A session after a rewind. `messages` are those that `last` took back, up to a page. */
export interface Rewound {
  id: string;
  messages: Record<string, unknown>[];
  seq: number;
}

/** A rule of config.toml, by the name that it has as a source, and what it sets. */
export interface RuleSettings {
  name: string;
  settings: Record<string, unknown>;
}

/** Save what an agent is doing, for whoever goes on. One that is the same as the last is not saved again. */
export interface SaveCheckpointParams {
  /** An id or a key. */
  session: string;
  /** The current task. */
  task?: string | null;
  /** The tool that was last called. */
  last_tool?: string | null;
  /** Any JSON, up to 1 MiB. */
  state?: unknown;
}

/** The place of a checkpoint in its log. */
export interface Saved {
  seq: number;
}

/** Search a session and its sub-agents on behalf of its agent. Hits in any other session have secrets masked. */
export interface SearchFromParams {
  /** An id or a key. */
  session: string;
  /** Any text. See [Search and recall](search.md). */
  query: string;
  /** At most this many. */
  limit?: number;
  /** Reach every session in the store. */
  everywhere?: boolean;
}

/** The messages and records of all sessions, archived too, that match a query, best first. */
export interface SearchParams {
  /** Any text. See [Search and recall](search.md). */
  query: string;
  /** At most this many. */
  limit?: number;
  /** Only in this session. */
  session?: string | null;
  /** Only with this role, or only records. */
  role?: "assistant" | "record" | "system" | "tool" | "user" | null;
  /** Only of this agent: the message's, or else its session's. */
  agent?: string | null;
  /** Only with a timestamp at or after this time. */
  since?: string | null;
  /** Only with a timestamp before this time. */
  before?: string | null;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
  /** Only in the sessions from this host. */
  host?: string | null;
  /** Only in this [project](finding.md#projects): any folder of it, or its main folder's name. */
  project?: string | null;
  /** Only sessions that were on this git branch. */
  branch?: string | null;
  /** Only sessions that changed this file, or any in this folder. A relative path is a file's end. */
  file?: string | null;
  /** Only sessions that made this commit: 4 to 64 digits of its hash. */
  commit?: string | null;
  /** `words` needs every word. See the [modes](search.md#modes). */
  mode?: "best" | "meaning" | "words";
}

/**
 * A decision, an observation, a flag or a task. `status` is a task's or a flag's, and `note` is what was said
 * with it: for a flag, the verdict. A decision has a status only once it no longer stands, and `superseded_by`
 * is the id of the one in its place. A task with `todo_of` is an entry of that agent's own todo list, and only
 * the agent changes it.
 */
export interface SessionRecord {
  at: string;
  confidence: number | null;
  content: string;
  id: string;
  kind: "flag" | "log" | "record" | "task";
  note: string | null;
  parent_id: string | null;
  seq: number;
  session: string;
  status: string | null;
  superseded_by: string | null;
  supersedes: string | null;
  tags: string[];
  thread: string | null;
  todo_of?: string;
}

/** Begin a thread, or give it a status. */
export interface SetThreadParams {
  /** Any text. */
  name: string;
  /** It leaves the thread's records as they are. */
  status?: "blocked" | "open" | "resolved";
  /** Why, or what else is worth knowing. */
  note?: string | null;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
}

/** A setting's value, and where it came from. */
export interface Setting {
  name: string;
  source: string;
  value: unknown;
}

/** The PostgreSQL database of a store, and the other hosts whose daemons ran on it a few seconds ago. */
export interface SharedDatabase {
  location: string;
  other_hosts: string[];
}

/**
 * dict() -> new empty dictionary dict(mapping) -> new dictionary initialized from a mapping object's (key,
 * value) pairs dict(iterable) -> new dictionary initialized as if via: d = {} for k, v in iterable: d[k] = v
 * dict(**kwargs) -> new dictionary initialized with the name=value pairs in the keyword argument list. For
 * example: dict(one=1, two=2)
 */
export interface StateChange {
  after?: string;
  at: string;
  fired_at?: string;
  from: string;
  reason: string;
  seq: number;
  set_by?: string;
  to: "active" | "archived" | "compacting" | "idle";
}

/** The store in numbers. */
export interface Statistics {
  agents: Record<string, number>;
  days: Day[];
  disk: Disk;
  sessions: Record<string, number>;
}

/** Sessions by state, by agent and by the days on which they had messages, and what the store takes on disk. */
export interface StatsParams {
  /** So many, the last of them today. */
  days?: number;
  /** In minutes, for when a day begins. */
  utc_offset?: number;
  /** Such as `Europe/Berlin`, in place of `utc_offset`, to follow daylight saving time. */
  time_zone?: string | null;
}

/** A status that a record has had. */
export interface Step {
  at: string;
  note: string | null;
  seq: number;
  status: string;
}

/** Finish the requests under way, and exit. */
export type StopParams = Record<string, never>;

/** The daemon that is about to exit. */
export interface Stopping {
  pid: number;
  systemd: boolean;
}

/** Here: take in one session's export, whole or not at all. */
export interface StoreParams {
  /** What the other machine is called here. */
  host: string;
  /** From `pull.offer`. */
  offer: Offer;
  /** From `pull.abridge`. */
  abridgement: Abridgement;
  /** Absolute. The export's other lines, as JSON Lines. */
  path: string;
}

/**
 * What became of a pulled session. With `deleted` it was deleted here, and stays so. With `needs_whole`, the
 * lines that were left out are not here.
 */
export interface Stored {
  added: number;
  notes: string[];
  outcome: "created" | "deleted" | "extended" | "needs_whole" | "unchanged";
  session: Entry | null;
}

/** Take in what is new of one conversation, as following would, whether or not it is followed. */
export interface SyncConversationParams {
  /** Whose conversation it is. */
  agent: "openclaw";
  /** The agent's database, absolute. */
  database: string;
  /** The agent's own id. */
  conversation: string;
  /** The key of a turn that has just finished. It gets one checkpoint. */
  turn?: string | null;
  /** With `turn`: compact if that is due, for a window of this size. */
  budget?: number | null;
}

/**
 * A conversation after it has been taken in. `session` is null while it has no messages, or if it was deleted.
 * `is_duplicate` says that `turn` was known.
 */
export interface Synced {
  added: number;
  is_duplicate: boolean;
  session: string | null;
}

/** A named group of records across sessions. */
export interface Thread {
  at: string;
  name: string;
  note: string | null;
  open_flags: number;
  records: number;
  sessions: number;
  status: "blocked" | "open" | "resolved";
}

/** A list of threads. */
export interface Threads {
  threads: Thread[];
}

/**
 * A session's changes of state and of key, its compactions and its growth. Each is oldest first. `sizes` are
 * some `[seq, tokens]`.
 */
export interface Timeline {
  agent_compactions: Moment[];
  compactions: Compaction[];
  keys: KeyChange[];
  sizes: number[][];
  transitions: StateChange[];
}

/** A session's changes of state, its compactions and how its context grew, without reading its log. */
export interface TimelineParams {
  /** An id or a key. */
  session: string;
  /** Only the latest so many of each. */
  limit?: number;
}

/** Give a session a title. */
export interface TitleParams {
  /** An id or a key. */
  session: string;
  /** Kept as one line. */
  title: string;
}

/** A record with its history. `children` are ids. */
export interface TracedRecord {
  at: string;
  children: string[];
  confidence: number | null;
  content: string;
  history: Step[];
  id: string;
  kind: "flag" | "log" | "record" | "task";
  note: string | null;
  parent_id: string | null;
  seq: number;
  session: string;
  status: string | null;
  superseded_by: string | null;
  supersedes: string | null;
  tags: string[];
  thread: string | null;
  todo_of?: string;
}

/** Lines of an agent's transcript, to keep in a bound session. */
export interface TranscriptParams {
  agent: "claude";
  /** An id or a key. */
  id: string;
  records: TranscriptRecordParams[];
}

/** A line of an agent's transcript. */
export interface TranscriptRecordParams {
  text: string;
  distinct?: boolean;
}

/** A timed change of state that is still to come. */
export interface Transition {
  at: string;
  status: "active" | "archived" | "compacting" | "idle";
}

/** How often sessions have gone from one state, or from `new`, to another. */
export interface TransitionCount {
  count: number;
  source: string;
  to: string;
}

/** A page of the trash. */
export interface Trash {
  cursor: string | null;
  sessions: TrashedEntry[];
}

/** The entry of a session in the trash. */
export interface TrashedEntry {
  agent: string | null;
  branch: string | null;
  deletedAt: string | null;
  host: string | null;
  id: string;
  key: string | null;
  lastKey: string | null;
  lastMessageAt: string;
  messageCount: number;
  next: Transition | null;
  parentId: string | null;
  pinned: boolean;
  project: string | null;
  startedAt: string;
  status: "active" | "archived" | "compacting" | "idle";
  summary: string;
  title: string | null;
}

/** A turn of a conversation, with the client, the model and the settings behind it. */
export interface Turn {
  at: string;
  client: string | null;
  model: string | null;
  role: string;
  seq: number;
  settings: string | null;
  text: string;
  through: number;
}

/**
 * The death of the daemon before this one, as by a kill, a crash or a power cut. It came after `last_alive_at`,
 * which is renewed each minute, and before `found_at`.
 */
export interface UncleanStop {
  found_at: string;
  last_alive_at: string;
}

/** Bring a session back from the trash, with the sub-agents that went with it, and its key if that is free. */
export interface UndeleteParams {
  /** Its id, or the key that it had. */
  session: string;
}

/** Stop following. The sessions stay. */
export interface UnfollowParams {
  /** All the folders of each. */
  agents?: ("claude" | "codex" | "copilot-cli" | "gemini" | "openclaw" | "opencode" | "pi")[];
  /** All that is followed at or under each. */
  paths?: string[];
}

/** The places that a call stopped following. */
export interface Unfollowed {
  unfollowed: Place[];
}

/** How many records of a type that sessiond does not know an agent has written. */
export interface UnknownRecords {
  agent: string;
  count: number;
  type: string;
}

/** Say how a delegated task stands. What came back enters the context of the agent that gave it. */
export interface UpdateDelegationParams {
  /** As it was returned when it was added. */
  id: string;
  /** It begins as `pending`. */
  status: "done" | "failed" | "pending" | "running";
  /** What came back. */
  result?: string | null;
  /** A token of the caller's. A request that comes again with it is answered, and not carried out. */
  once?: string | null;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
}

/** Move a task on, or back. */
export interface UpdateTaskParams {
  /** As it was returned when it was added. */
  id: string;
  /** A task begins as `todo`. */
  status: "blocked" | "done" | "in_progress" | "todo";
  /** Why, or what else is worth knowing. */
  note?: string | null;
  /** A token of the caller's. A request that comes again with it is answered, and not carried out. */
  once?: string | null;
  /** Keep to the sessions in these [folders](mcp.md#on-the-socket). */
  folders?: string[] | null;
}

/** The tokens that providers counted for a session. */
export interface Usage {
  input_tokens: number;
  output_tokens: number;
}

/**
 * A report of usage. `total` includes the rows that `limit` has `left_out`. `unpriced_models` names up to 100
 * models that have no price, with null for replies that name none. `partial` says that the index is still being
 * rebuilt.
 */
export interface UsageReport {
  left_out: number;
  partial: boolean;
  rows: UsageRow[];
  total: UsageTotal;
  unpriced_models: (string | null)[];
}

/**
 * The usage of one day, project, model, agent or session. `name` is a date, a folder, a name or an id, and null
 * for what has none. A session has its `key` and `title` too.
 */
export interface UsageRow {
  cache_read_tokens: number;
  cache_write_tokens: number;
  cost_usd: number | null;
  input_tokens: number;
  key?: string | null;
  name: string | null;
  output_tokens: number;
  requests: number;
  title?: string | null;
  unpriced_tokens: number;
}

/**
 * The tokens of some requests to models, and their price. `input_tokens` leaves out the cache, and
 * `output_tokens` includes reasoning. `cost_usd` is the API's list price of the tokens that have one, and null
 * if none has. `unpriced_tokens` counts the others.
 */
export interface UsageTotal {
  cache_read_tokens: number;
  cache_write_tokens: number;
  cost_usd: number | null;
  input_tokens: number;
  output_tokens: number;
  requests: number;
  unpriced_tokens: number;
}

/**
 * What a store has of a session already. That is so many `messages`, and the events up to the seq `after`, whose
 * line has the fingerprint `tip`.
 */
export interface Want {
  after: number;
  id: string;
  messages: number;
  tip: string;
}

/** What to ask for. A session that was deleted here is left out. */
export interface Wants {
  wants: Want[];
}

/** In one step, set a binding's value and change its session, which begins if there is none. */
export interface WriteBindingParams {
  /** The framework, or one use of it. */
  space: string;
  /** The framework's name for the conversation. */
  name: string;
  /** Any JSON. */
  value?: unknown;
  /** A conflict unless it has this one, or with "" none. */
  expected_revision?: string | null;
  /** To list it by. */
  group?: string | null;
  /** The time to order it by. The default is now. */
  at?: string | null;
  /** Spans of `seq`, `[first, last]`: exactly the messages in them are live from now on. */
  keep?: [number, number][] | null;
  /** To append, after `keep`. */
  messages?: Record<string, unknown>[];
  /**
   * `{agent, id, records}`: lines of an agent's transcript, each `{text, distinct?}`, to keep and to read as
   * messages. One that is `distinct` is not kept twice.
   */
  transcript?: TranscriptParams | null;
  /** For the session. A long one is shortened. */
  title?: string | null;
  /** For a new session, if it is free. */
  key?: string | null;
  /** For a new session: the name of the one that it is a fork of. */
  parent?: string | null;
  /** A token of the caller's. A request that comes again with it is answered, and not carried out. */
  once?: string | null;
}

/** What went into a transcript that was written for an agent. `in_place_of` is its own, which lacks messages. */
export interface WrittenFile {
  in_place_of?: string;
  messages: number;
  summarized: boolean;
  tokens: number;
}

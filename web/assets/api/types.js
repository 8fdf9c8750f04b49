// The fields of the API responses that the console reads. /docs has the full schemas.

/** @typedef {Record<string, unknown>} FieldTable */
/** @typedef {{rate: number, samples?: {sample: number, timestamp: number}[]}} MetricDetails samples are newest first */

/**
 * @template T
 * @typedef {{items: T[], page: number, page_count: number, filtered_count: number, total_count: number}} Page
 */

/**
 * @template {string} Name
 * @typedef {Record<Name, number> & Record<`${Name}_details`, MetricDetails>} Metrics
 */

/**
 * @typedef {Metrics<'messages' | 'messages_ready' | 'messages_unacknowledged'>
 *   & {messages_delayed: number}} QueueDepth
 */
/** @typedef {Metrics<'publish' | 'deliver_get' | 'ack' | 'redeliver' | 'dead_letter'>} MessageStats */

/**
 * @typedef {object} Overview
 * @property {string} node
 * @property {string} product_version
 * @property {{resource: string, reason: string}[]} alarms
 * @property {Record<'connections' | 'channels' | 'exchanges' | 'queues' | 'consumers', number>} object_totals
 * @property {QueueDepth} queue_totals
 * @property {MessageStats & Metrics<'drop_unroutable'>} message_stats
 * @property {{protocol: string, ip_address: string, port: number}[]} listeners
 */

/**
 * @typedef {Metrics<'mem_used' | 'disk_free'>
 *   & Record<'mem_limit' | 'disk_used' | 'disk_free_limit' | 'uptime', number>} BrokerNode
 */

/**
 * @typedef {object} Declaration
 * @property {string} name
 * @property {string} vhost
 * @property {string} type
 * @property {boolean} durable
 * @property {boolean} auto_delete
 * @property {FieldTable} arguments
 */

/**
 * @typedef {object} QueueState
 * @property {boolean} exclusive
 * @property {{name: string}} [owner_pid_details]
 * @property {string | null} policy
 * @property {FieldTable} effective_policy_definition
 * @property {number} consumers
 * @property {number} message_bytes_ready
 * @property {number} oldest_message_age seconds
 * @property {MessageStats} message_stats
 * @property {Consumer[]} [consumer_details]
 */
/** @typedef {Declaration & QueueDepth & QueueState} Queue */

/**
 * @typedef {object} Consumer
 * @property {string} consumer_tag
 * @property {{name: string, vhost: string}} queue
 * @property {{connection_name: string, number: number, user: string}} channel_details
 * @property {number} prefetch_count
 * @property {number} messages_unacknowledged
 * @property {boolean} ack_required
 * @property {boolean} exclusive
 * @property {boolean} active
 */

/**
 * @typedef {object} ExchangeState
 * @property {boolean} internal
 * @property {string} [policy]
 * @property {string} [alternate_exchange]
 * @property {number} [messages_delayed]
 * @property {Metrics<'publish_in' | 'publish_out'>} message_stats
 */
/** @typedef {Declaration & ExchangeState} Exchange */

/**
 * @typedef {object} Binding
 * @property {string} source
 * @property {string} destination
 * @property {string} destination_type
 * @property {string} routing_key
 * @property {FieldTable} arguments
 */

/**
 * @typedef {object} Trace
 * @property {string[]} exchanges
 * @property {Binding[]} bindings
 * @property {{from: string, to: string}[]} alternates
 * @property {string[]} queues
 * @property {string} [delay]
 */

/**
 * The remaining fields are the AMQP properties.
 * @typedef {{body: string, attempt: number, redelivered: boolean, headers?: FieldTable, enqueued_at?: string}
 *   & FieldTable} Message
 */

/**
 * @typedef {object} ConnectionState
 * @property {string} name
 * @property {string} [user_provided_name]
 * @property {string} vhost
 * @property {string} user
 * @property {string} state
 * @property {string} peer_host
 * @property {number} peer_port
 * @property {boolean} ssl
 * @property {number} connected_at
 * @property {number} timeout
 * @property {number} frame_max
 * @property {number} channels
 * @property {FieldTable} client_properties
 */
/** @typedef {ConnectionState & Metrics<'recv_oct' | 'send_oct'>} Connection */

/**
 * @typedef {Record<'number' | 'prefetch_count' | 'consumer_count' | 'messages_unacknowledged', number>
 *   & {confirm: boolean, transactional: boolean, message_stats: MessageStats}} Channel
 */

/** @typedef {{name: string, tags: string[], password_hash?: string}} User */
/** @typedef {Record<'user' | 'vhost' | 'configure' | 'write' | 'read', string>} Permission */
/** @typedef {{id: string, user: string, description: string, created_at: string, expires_at: string | null}} Token */
/** @typedef {{name: string, pattern: string, 'apply-to': string, priority: number, definition: FieldTable}} Policy */
/** @typedef {QueueDepth & {name: string, description: string, message_stats: MessageStats}} VHost */

/**
 * @typedef {Record<'address' | 'version' | 'problem', string>
 *   & Record<'behind_bytes' | 'copied_bytes', number> & {role: 'leader' | 'follower' | 'joining', reachable: boolean, copying: boolean}} Member
 */
/** @typedef {{leader: string, term: number, tolerance: number, log_bytes: number, members: Member[]}} Cluster */

export {};

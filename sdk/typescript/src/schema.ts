// Made from src/api/web/components.json by `npm run generate`. Edit that.
export type paths = Record<string, never>;
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /** Format: binary */
        Bytes: string;
        /**
         * @example 30s
         * @example 6h
         */
        Duration: string;
        Seconds: number | components["schemas"]["Duration"];
        Environment: {
            [key: string]: string;
        };
        Metadata: {
            [key: string]: string | number | boolean;
        };
        Ok: {
            ok: boolean;
        };
        Error: {
            /**
             * @example invalid_request
             * @example unauthorized
             * @example forbidden
             * @example not_found
             * @example conflict
             * @example idempotency_conflict
             * @example failed_precondition
             * @example rate_limited
             * @example quota_exceeded
             * @example capacity_unavailable
             * @example service_unavailable
             * @example internal
             */
            code: string;
            message: string;
            request_id: string;
            retryable: boolean;
            details: components["schemas"]["Detail"][];
        };
        Detail: {
            key: string;
            value: string;
        };
        PlainError: {
            error: string;
        };
        DataPlaneError: {
            error: {
                code: string;
                message: string;
                retryable: boolean;
                details?: components["schemas"]["Detail"][];
            };
        };
        Page: {
            data: unknown;
            /** @description Null on the last page. */
            next_cursor: string | null;
        };
        /** @description Each goes up to what a node offers. More is refused with a message that names the most. */
        Resources: {
            vcpu?: number | null;
            memory_mib?: number | null;
            disk_mib?: number | null;
        };
        /**
         * @example {
         *       "template": "seed",
         *       "name": "example",
         *       "metadata": {
         *         "example": "yes"
         *       },
         *       "idle_timeout": "1h",
         *       "time_to_live": "1h",
         *       "network_policy": {
         *         "egress": {
         *           "default_action": "deny",
         *           "allow": [
         *             {
         *               "domain": "pypi.org"
         *             }
         *           ]
         *         }
         *       }
         *     }
         */
        CreateSandbox: {
            /** @description NAME, NAME:TAG or NAME@DIGEST, such as seed:latest. Required unless snapshot_id is given. */
            template?: string;
            name?: string;
            /** @enum {string} */
            runtime?: "firecracker" | "qemu" | "gvisor";
            env?: components["schemas"]["Environment"];
            metadata?: components["schemas"]["Metadata"];
            resources?: components["schemas"]["Resources"];
            idle_timeout?: components["schemas"]["Duration"];
            /** @enum {string} */
            idle_action?: "suspend" | "delete";
            auto_lifecycle?: components["schemas"]["AutoLifecycle"];
            network_policy?: components["schemas"]["NetworkPolicy"];
            /** @description A checkpoint to start from. */
            snapshot_id?: string;
            /** @description Whether the image's Docker daemon runs. By default it does in the template docker, and in those built on it. */
            containers?: boolean;
            max_lifetime?: components["schemas"]["Duration"];
            time_to_live?: components["schemas"]["Seconds"];
            suspended_retention?: components["schemas"]["Duration"];
            volume_mounts?: components["schemas"]["VolumeMount"][];
        };
        /**
         * @example {
         *       "metadata": {
         *         "example": "yes",
         *         "owner": "docs"
         *       }
         *     }
         */
        UpdateSandbox: {
            metadata?: components["schemas"]["Metadata"];
            resources?: components["schemas"]["Resources"];
            auto_lifecycle?: {
                /** @enum {string} */
                mode: "set" | "inherit_template_default";
                policy?: components["schemas"]["AutoLifecycle"];
            };
            network_policy?: {
                /** @enum {string} */
                mode: "set" | "inherit_template_default";
                policy?: components["schemas"]["NetworkPolicy"];
            };
        };
        Sandbox: {
            id: string;
            /** @description In the admin API. */
            org_id?: string;
            name: string | null;
            /** @description The id of the sandbox whose fork it is. */
            forked_from: string | null;
            /**
             * @example creating
             * @example running
             * @example paused
             * @example suspended
             * @example stopped
             * @example failed
             * @example deleting
             */
            state: string;
            /**
             * @example firecracker
             * @example qemu
             * @example gvisor
             */
            runtime: string;
            metadata: components["schemas"]["Metadata"];
            failure_code: string | null;
            failure_message: string | null;
            conditions: components["schemas"]["Condition"][];
            template: string;
            template_digest: string | null;
            resources: components["schemas"]["Resources"];
            /**
             * Format: date-time
             * @description When its idle timeout runs out.
             */
            expires_at: string | null;
            idle_timeout: string | null;
            idle_action: string | null;
            max_lifetime: string | null;
            suspended_retention: string | null;
            periodic_snapshots: {
                interval: string;
                keep: number;
            } | null;
            node_id: string | null;
            /**
             * Format: date-time
             * @description When it was last rolled back.
             */
            rolled_back_at: string | null;
            /** @description Set if it came back from a snapshot after its node was lost. */
            recovery: {
                snapshot_id: string;
                /** Format: date-time */
                snapshot_created_at: string;
                lost_node_id: string;
                /** Format: date-time */
                at: string;
            } | null;
            volume_mounts?: components["schemas"]["VolumeMount"][];
            /** Format: date-time */
            created_at: string;
            /** Format: date-time */
            updated_at: string;
        };
        Condition: {
            /**
             * @example ready
             * @example network_ready
             * @example disk
             * @example automatic_action
             */
            condition_type: string;
            /**
             * @example true
             * @example false
             * @example unknown
             */
            status: string;
            reason: string;
            message: string | null;
        };
        AutoLifecycle: {
            wake?: {
                on?: ("access" | "command")[];
            };
            condition_sets?: {
                access_idle?: components["schemas"]["ConditionSet"];
                command_idle?: components["schemas"]["ConditionSet"];
                guest_activity?: components["schemas"]["ConditionSet"];
            };
            stages?: {
                /** @enum {string} */
                condition_set: "access_idle" | "command_idle" | "guest_activity";
                at: components["schemas"]["Duration"];
                /** @enum {string} */
                action: "none" | "pause" | "suspend" | "stop" | "delete";
            }[];
        };
        ConditionSet: {
            /** @enum {string} */
            kind: "inactivity" | "guest_activity";
            /** @enum {string} */
            activity_source?: "access" | "command";
            max_guest_idle_extension?: components["schemas"]["Duration"];
        };
        /** @description egress is required, except with replay. */
        NetworkPolicy: {
            /** @enum {string} */
            version?: "v1";
            egress?: {
                /** @enum {string} */
                default_action: "allow" | "deny";
                allow?: components["schemas"]["Destination"][];
                deny?: components["schemas"]["Destination"][];
            };
            /**
             * @description A policy that restricts by name, records or replays is intercepted unless this is off.
             * @enum {string}
             */
            tls_interception?: "on" | "off" | "credential_hosts";
            /** @description The name of a recording to add the traffic to. */
            record?: string;
            /** @description The name of a recording to answer from. Nothing then leaves the node. */
            replay?: string;
            tls_interception_exemptions?: components["schemas"]["Destination"][];
            network_credential_rules?: components["schemas"]["CredentialRule"][];
        };
        Destination: {
            ip?: string;
            cidr?: string;
            domain?: string;
            /** @description Such as *.example.com. Give exactly one of these four. */
            wildcard_domain?: string;
            port?: number;
        };
        Overruled: {
            destination: components["schemas"]["Destination"];
            /** @description The rule that denies all of it, as the egress log names it. */
            rule: string;
        };
        CredentialRule: {
            rule_id: string;
            destination: {
                exact_host: string;
                port?: number;
                path_prefix?: string;
            };
            supported_http_methods: string[];
            credential_header_bindings: {
                header_name: string;
                credential_reference_id: string;
            }[];
        };
        VolumeMount: {
            mount: string;
            volume_id?: string;
            /** @description For a new volume, in place of volume_id. */
            size_gib?: number;
            /** @enum {string} */
            permissions?: "read_write" | "read_only";
        };
        /**
         * @example {
         *       "name": "start"
         *     }
         */
        Checkpoint: {
            name?: string;
            retention?: components["schemas"]["Duration"];
        };
        /**
         * @example {
         *       "snapshot_name": "start",
         *       "auto_restart": true
         *     }
         */
        Rollback: {
            /** @description A checkpoint's name or id. */
            snapshot_name: string;
            /** @description Otherwise it is left suspended. */
            auto_restart?: boolean;
        };
        /**
         * @example {
         *       "count": 1
         *     }
         */
        Fork: {
            count?: number;
        };
        /**
         * @example {
         *       "interval": "1h",
         *       "keep": 3
         *     }
         */
        Schedule: {
            interval?: components["schemas"]["Duration"];
            keep?: number;
        };
        /**
         * @example {
         *       "time_to_live": "1h"
         *     }
         */
        Renew: {
            time_to_live: components["schemas"]["Seconds"];
        };
        /**
         * @example {
         *       "timeout": "30m"
         *     }
         */
        SetTimeout: {
            timeout: components["schemas"]["Seconds"];
        };
        Timeout: {
            sandbox_id: string;
            idle_timeout: string;
            /** Format: date-time */
            expires_at: string | null;
        };
        Accepted: {
            operation_id: string;
            sandbox_id: string;
            /** @description Only if it has ended. */
            operation?: components["schemas"]["Operation"];
        };
        AcceptedList: {
            data: components["schemas"]["Accepted"][];
        };
        Operation: {
            id: string;
            /** @description In the admin API. */
            org_id?: string;
            /**
             * @example create_sandbox
             * @example suspend_sandbox
             * @example delete_sandbox
             */
            kind: string;
            /**
             * @example queued
             * @example running
             * @example succeeded
             * @example failed
             * @example canceled
             * @example expired
             */
            state: string;
            target_type: string;
            target_id: string;
            progress_message: string;
            /** @description Set while a create waits for a system template's first build, with the step that it has reached. */
            waiting_for?: string;
            terminal_error_code: string | null;
            terminal_error: Record<string, unknown> | null;
            /** @description Its type is sandbox, fork, template or volume. If containers were restarted for a snapshot, restarted_containers gives the name of each, and the error of any that failed. */
            result: Record<string, unknown> | null;
            /** Format: date-time */
            started_at: string | null;
            /** Format: date-time */
            completed_at: string | null;
            /** Format: date-time */
            created_at: string;
            /** Format: date-time */
            updated_at: string;
        };
        OperationEvent: {
            operation_id: string;
            sequence: number;
            /**
             * @example operation.created
             * @example operation.claimed
             * @example operation.completed
             * @example operation.failed
             */
            event_type: string;
            event: Record<string, unknown>;
            /** Format: date-time */
            created_at: string;
        };
        Snapshot: {
            id: string;
            sandbox_id: string;
            snapshot_type: string;
            state: string;
            label: string | null;
            /**
             * @example checkpoint
             * @example periodic
             * @example suspend
             * @example fork
             * @example keepsake
             */
            retention_tier: string;
            size_bytes: number;
            resources: components["schemas"]["Resources"];
            template: string;
            template_digest: string | null;
            failure_reason: string | null;
            /** Format: date-time */
            created_at: string;
            /** Format: date-time */
            expires_at: string | null;
        };
        SnapshotChanges: {
            files: {
                path: string;
                mode: number;
                kind: string;
                file_type: string;
                size_bytes: number;
            }[];
            total: number;
        };
        /**
         * @example {
         *       "command": "echo hello"
         *     }
         */
        CreateProcess: {
            /** @description The program and its arguments, which no shell reads. Or a string, which bash runs, or sh if the image has no bash. */
            command: string[] | string;
            cwd?: string;
            env?: components["schemas"]["Environment"];
            user?: string;
            timeout?: components["schemas"]["Duration"];
            output_file?: string;
            /** @description Keep standard input open, for the input route or a WebSocket. */
            stdin?: boolean;
            pty?: components["schemas"]["TerminalSize"];
        };
        /**
         * @example {
         *       "size": {
         *         "cols": 80,
         *         "rows": 24
         *       }
         *     }
         */
        CreateTerminal: {
            command?: string[] | string;
            cwd?: string;
            env?: components["schemas"]["Environment"];
            user?: string;
            timeout?: components["schemas"]["Duration"];
            output_file?: string;
            size?: components["schemas"]["TerminalSize"];
        };
        /**
         * @example {
         *       "cols": 120,
         *       "rows": 40
         *     }
         */
        TerminalSize: {
            cols: number;
            rows: number;
        };
        /**
         * @example {
         *       "path": "."
         *     }
         */
        CreateFileWatch: {
            path: string;
            recursive?: boolean;
        };
        /**
         * @example {
         *       "port": 8000,
         *       "protocol": "http"
         *     }
         */
        CreatePort: {
            port: number;
            /** @enum {string} */
            protocol: "http" | "tcp";
        };
        /**
         * @example {
         *       "template": "seed"
         *     }
         */
        LoadImage: {
            /** @description NAME, NAME:TAG or NAME@DIGEST. */
            template: string;
            /** @description The image's name in Docker. By default, that of the image that the template was imported from, or else NAME:TAG. */
            name?: string;
        };
        LoadedImage: {
            name: string;
        };
        /**
         * @example {
         *       "port": 9222,
         *       "protocol": "cdp"
         *     }
         */
        CreateProtocol: {
            port: number;
            /** @enum {string} */
            protocol: "cdp";
            /** @description How long the token can open connections: 5m by default, and at most 24h. */
            expires_in?: components["schemas"]["Duration"];
        };
        Attach: {
            url: string;
            events_url: string | null;
            /** @description For the data plane, and this session alone. */
            token: string;
            /** Format: date-time */
            expires_at: string;
            token_transport: string[];
        };
        Command: {
            session_id: string;
            process_id: string;
            sandbox_id: string;
            /**
             * @example pending
             * @example open
             * @example revoked
             */
            state: string;
            /** @description Only in the answer to a create. */
            attach: components["schemas"]["Attach"] | null;
            /** Format: date-time */
            expires_at: string;
            /** Format: date-time */
            created_at: string;
            /** Format: date-time */
            updated_at: string;
        };
        Session: {
            id: string;
            /**
             * @example process
             * @example terminal
             * @example file_watch
             * @example port
             * @example protocol
             */
            kind: string;
            reconnect_count: number;
            last_reconnect_reason: string | null;
            scopes: string[];
            target_port: number | null;
            target_protocol: string | null;
            target_path: string | null;
            sandbox_id: string;
            /**
             * @example pending
             * @example open
             * @example revoked
             */
            state: string;
            /** @description Only in the answer to a create. */
            attach: components["schemas"]["Attach"] | null;
            /** Format: date-time */
            expires_at: string;
            /** Format: date-time */
            created_at: string;
            /** Format: date-time */
            updated_at: string;
        };
        /** @description One event of a command's stream. The stream has `command` if it answers a create, then `attached`, `process_started`, any number of `stdout` and `stderr`, `process_exited`, and `closed`. Only `process_exited` proves how the command ended: if the stream breaks first, or has an `error`, the command may still be running, and its process's events can be read again with `Last-Event-ID`. */
        Frame: {
            /**
             * @example command
             * @example attached
             * @example process_started
             * @example stdout
             * @example stderr
             * @example process_exited
             * @example sandbox_asleep
             * @example file_event
             * @example resync_required
             * @example error
             * @example closed
             */
            type: string;
            /** @description On a WebSocket, the position to resume from. */
            event_id?: number;
            details?: components["schemas"]["Detail"][];
            /** @description Counts this connection's output frames from 1. */
            seq?: number;
            /** @description In `stdout` and `stderr`: the next bytes of output. */
            data_base64?: string;
            process_id?: string;
            pid?: number;
            /** @description In `process_started`: the byte at which the output that follows begins. */
            offset?: number;
            /** @description In `process_exited`: the command's own, 128 plus a signal's number, or 124 after a timeout. */
            exit_code?: number;
            /**
             * @example exit
             * @example signal
             * @example timeout
             * @example out_of_memory
             * @example sandbox_stopped
             */
            cause?: string;
            signal?: number;
            retryable?: boolean;
            /**
             * @example exited
             * @example signaled
             * @example timed_out
             * @example unknown
             */
            status?: string;
            /** @description In `process_exited`: whether this reader has missed output. */
            output_truncated?: boolean;
            /** @description Why the stream has `closed`, or why it has `resync_required`: its output does not go on from where the reader was. */
            reason?: string;
            code?: string;
            message?: string;
        };
        Process: {
            terminal: boolean;
            process_id: string;
            pid: number | null;
            command: string[];
            cwd: string;
            user: string;
            tag: string | null;
            /** @example exited */
            state?: string;
            exit_code?: number;
            /**
             * @example exited
             * @example signaled
             * @example timed_out
             * @example unknown
             */
            exit_status?: string;
            /**
             * @example exit
             * @example signal
             * @example out_of_memory
             * @example timeout
             * @example sandbox_stopped
             */
            cause?: string;
            signal?: number;
            output_file_error?: string;
            /** Format: date-time */
            ended_at?: string;
        };
        CommandRecord: {
            process_id: string;
            /** @description Counts the sandbox's commands from 1. */
            number: number;
            /**
             * @example native
             * @example e2b
             */
            api: string;
            command: string[];
            command_truncated: boolean;
            /** @description Whether a ${NAME} in it stands for text that was taken out. */
            command_masked: boolean;
            terminal: boolean;
            user: string | null;
            cwd: string | null;
            env_names: string[];
            /**
             * @example running
             * @example exited
             * @example not_started
             */
            state: string;
            exit_code: number | null;
            /**
             * @example exit
             * @example signal
             * @example out_of_memory
             * @example timeout
             * @example sandbox_stopped
             * @example unknown
             */
            cause: string | null;
            signal?: number;
            /** @description Why it did not start. */
            error: string | null;
            /** Format: date-time */
            started_at: string;
            /** Format: date-time */
            ended_at: string | null;
            /** @description The last 4 KiB of both streams, with ${NAME} in place of a variable's value. */
            output_tail: string;
            output_bytes: number;
        };
        Event: {
            id: string;
            sequence: number;
            /**
             * @example sandbox.created
             * @example sandbox.running
             * @example sandbox.paused
             * @example sandbox.suspended
             * @example sandbox.stopped
             * @example sandbox.failed
             * @example sandbox.deleted
             * @example sandbox.updated
             * @example sandbox.checkpointed
             * @example sandbox.rolled_back
             * @example sandbox.action_failed
             * @example build.started
             * @example build.succeeded
             * @example build.failed
             */
            type: string;
            /** Format: date-time */
            timestamp: string;
            data: {
                sandbox_id?: string;
                name?: string | null;
                metadata?: components["schemas"]["Metadata"];
                template?: string;
                forked_from?: string | null;
                previous_state?: string;
                /**
                 * @example request
                 * @example idle
                 * @example expired
                 * @example max_lifetime
                 * @example retention
                 * @example schedule
                 * @example memory_pressure
                 * @example shutdown
                 * @example node
                 * @example node_lost
                 * @example crash
                 * @example error
                 */
                cause?: string;
                message?: string | null;
                action?: string;
                snapshot_id?: string | null;
                job_id?: string;
                template_name?: string;
                digest?: string | null;
            };
        };
        /**
         * @example {
         *       "url": "${WEBHOOK_URL}"
         *     }
         */
        CreateWebhook: {
            /** @example https://example.com/hooks */
            url: string;
            name?: string;
            /** @description Empty for all of them. */
            types?: ("sandbox.created" | "sandbox.running" | "sandbox.paused" | "sandbox.suspended" | "sandbox.stopped" | "sandbox.failed" | "sandbox.deleted" | "sandbox.updated" | "sandbox.checkpointed" | "sandbox.rolled_back" | "sandbox.action_failed" | "build.started" | "build.succeeded" | "build.failed")[];
            enabled?: boolean;
            /** @description whsec_ and at least 24 bytes in base64. By default the server makes one. */
            secret?: string;
        };
        /**
         * @example {
         *       "name": "example"
         *     }
         */
        UpdateWebhook: {
            /** @example https://example.com/hooks */
            url?: string;
            name?: string;
            /** @description Empty for all of them. */
            types?: ("sandbox.created" | "sandbox.running" | "sandbox.paused" | "sandbox.suspended" | "sandbox.stopped" | "sandbox.failed" | "sandbox.deleted" | "sandbox.updated" | "sandbox.checkpointed" | "sandbox.rolled_back" | "sandbox.action_failed" | "build.started" | "build.succeeded" | "build.failed")[];
            enabled?: boolean;
            /** @description whsec_ and at least 24 bytes in base64. By default the server makes one. */
            secret?: string;
        };
        Webhook: {
            id: string;
            url: string;
            name: string;
            types: string[];
            enabled: boolean;
            /**
             * @example native
             * @example e2b
             */
            api: string;
            /** @description Only in the answer to a create. */
            secret?: string;
            /** Format: date-time */
            created_at: string;
            /** Format: date-time */
            updated_at: string;
        };
        Delivery: {
            id: string;
            event_id: string;
            event_type: string;
            sequence: number;
            /**
             * @example pending
             * @example succeeded
             * @example failed
             */
            state: string;
            attempts: number;
            /** Format: date-time */
            last_attempt_at: string | null;
            last_status: number | null;
            last_error: string | null;
            /** Format: date-time */
            next_attempt_at: string | null;
            /** Format: date-time */
            created_at: string;
        };
        /**
         * @example {
         *       "signal": 15
         *     }
         */
        Signal: {
            signal: number;
        };
        FileEntry: {
            path: string;
            name: string;
            /**
             * @example file
             * @example directory
             * @example symlink
             * @example other
             */
            file_type: string;
            size_bytes: number;
            mode: number;
            /** Format: date-time */
            modified_at: string;
            owner_uid: number;
            owner_gid: number;
            symlink_target: string | null;
            link_count: number;
        };
        /**
         * @example {
         *       "path": "example/hello.txt"
         *     }
         */
        StatFile: {
            path: string;
            user?: string;
            follow_symlink?: boolean;
        };
        FileStat: {
            entry: components["schemas"]["FileEntry"];
        };
        /**
         * @example {
         *       "path": "."
         *     }
         */
        ListFiles: {
            path: string;
            user?: string;
            depth?: number;
            /** @description Gives one page of a folder of up to a million entries: folders first, then by name. It needs a depth of 1. */
            limit?: number;
            /** @description How many entries come before the page. */
            offset?: number;
        };
        FileList: {
            /** @description Includes the entries on other pages. */
            total: number;
            entries: components["schemas"]["FileEntry"][];
        };
        /**
         * @example {
         *       "path": "example/hello.txt",
         *       "length": 1024
         *     }
         */
        ReadFile: {
            path: string;
            user?: string;
            offset?: number;
            length: number;
        };
        /**
         * @example {
         *       "path": "example/hello.txt",
         *       "data_base64": "aGVsbG8K",
         *       "parents": true
         *     }
         */
        WriteFile: {
            path: string;
            user?: string;
            data_base64: string;
            append?: boolean;
            parents?: boolean;
        };
        Written: {
            bytes_written: number;
        };
        /**
         * @example {
         *       "entries": [
         *         {
         *           "path": "example/hello.txt",
         *           "data_base64": "aGVsbG8K"
         *         }
         *       ],
         *       "parents": true
         *     }
         */
        WriteFiles: {
            entries: {
                path: string;
                data_base64: string;
                append?: boolean;
            }[];
            user?: string;
            parents?: boolean;
        };
        FilesWritten: {
            files_written: number;
        };
        /**
         * @example {
         *       "path": "example"
         *     }
         */
        MakeDirectory: {
            path: string;
            user?: string;
            parents?: boolean;
        };
        /**
         * @example {
         *       "path": "example/renamed.txt"
         *     }
         */
        RemoveFile: {
            path: string;
            user?: string;
            recursive?: boolean;
        };
        /**
         * @example {
         *       "old_path": "example/hello.txt",
         *       "new_path": "example/renamed.txt"
         *     }
         */
        RenameFile: {
            old_path: string;
            new_path: string;
            user?: string;
        };
        /**
         * @example {
         *       "roots": [
         *         "."
         *       ]
         *     }
         */
        TrackChanges: {
            roots?: string[];
            include_globs?: string[];
            exclude_globs?: string[];
            use_default_excludes?: boolean;
            user?: string;
        };
        Tracking: {
            monitoring_enabled: boolean;
            /** Format: date-time */
            observed_since: string | null;
        };
        /**
         * @example {
         *       "window_seconds": 600
         *     }
         */
        ListModified: {
            window_seconds?: number;
            /** Format: date-time */
            since?: string;
            /** @description Give at most one of these three. */
            cursor?: string;
        };
        ModifiedFiles: {
            monitoring_enabled: boolean;
            /** Format: date-time */
            observed_since: string | null;
            /** Format: date-time */
            retained_since: string | null;
            cursor: string;
            overflowed: boolean;
            files: {
                path: string;
                root: string;
                /** Format: date-time */
                last_modified_at: string;
                kinds: string[];
            }[];
        };
        /**
         * @example {
         *       "provider": "inline",
         *       "request_id": "example",
         *       "name": "example",
         *       "secret": "${SECRET}",
         *       "scheme": "bearer",
         *       "hosts": [
         *         "api.example.com"
         *       ]
         *     }
         */
        CreateCredential: {
            /** @enum {string} */
            provider: "inline" | "file";
            /** @description A repeat with the same one makes nothing new. */
            request_id: string;
            secret?: string;
            file?: string;
            name?: string;
            /** @enum {string} */
            scheme?: "raw" | "bearer" | "basic";
            username?: string;
            hosts?: string[];
            header_name?: string;
        };
        /**
         * @example {
         *       "secret": "${SECRET}"
         *     }
         */
        RotateCredential: {
            secret: string;
        };
        CredentialReference: {
            credential_reference_id: string;
        };
        Credential: {
            credential_reference_id: string;
            provider: string;
            name: string | null;
            file: string | null;
            scheme: string;
            username: string;
            hosts: string[];
            header_name: string;
            /** Format: date-time */
            created_at: string;
            /** Format: date-time */
            updated_at: string;
        };
        EgressEntry: {
            sequence: number;
            /** Format: date-time */
            time: string;
            /**
             * @example dns
             * @example tcp
             * @example tls
             * @example http
             * @example https
             */
            protocol: string;
            name: string | null;
            address: string | null;
            port: number | null;
            /**
             * @example allow
             * @example deny
             */
            verdict: string;
            rule: string;
            /** @description The destination that would allow it. */
            allow_with: components["schemas"]["Destination"] | null;
            /** @description The exemption from interception that may let it through. */
            exempt_with?: components["schemas"]["Destination"] | null;
            error: string | null;
            sent_bytes: number;
            received_bytes: number;
        };
        Recording: {
            name: string;
            size_bytes: number;
            exchanges: number;
            /** Format: date-time */
            created_at: string | null;
        };
        RecordedExchange: {
            /** Format: date-time */
            time: string;
            /** @description For a DNS lookup, the type of its records. */
            method: string;
            /** @description For a DNS lookup, dns:NAME. */
            url: string;
            status: number;
            body_bytes: number;
        };
        /**
         * @example {
         *       "name": "example",
         *       "sha256": "${SHA256}"
         *     }
         */
        ImportRecording: {
            name: string;
            /** @description Of a file that was sent to PUT /uploads/{sha256}. */
            sha256: string;
        };
        Exposure: {
            port: number;
            protocol: string;
            /**
             * @example private
             * @example public
             */
            visibility: string;
            /**
             * @example open
             * @example closed
             */
            desired_state: string;
            apply_state: string;
            url: string;
            last_error: string | null;
            last_bridge_status: string | null;
            last_applied_bridge_generation: number | null;
            /** Format: date-time */
            last_observed_at: string;
            /** Format: date-time */
            created_at: string;
            /** Format: date-time */
            updated_at: string;
        };
        Exposures: {
            exposures: components["schemas"]["Exposure"][];
        };
        /**
         * @example {
         *       "visibility": "private"
         *     }
         */
        OpenPort: {
            /** @enum {string} */
            protocol?: "tcp";
            /** @enum {string} */
            visibility?: "private" | "public";
        };
        PortChange: {
            exposure: components["schemas"]["Exposure"];
        };
        /**
         * @example {
         *       "expires_in": "1h"
         *     }
         */
        CreatePreview: {
            expires_in?: components["schemas"]["Duration"];
        };
        Preview: {
            url: string;
            session_id: string;
            /** Format: date-time */
            expires_at: string;
        };
        Stats: {
            sandbox_id: string;
            cpu_max: string;
            cpu_usage_usec: number;
            memory_max: number;
            memory_current: number;
            pids_max: number;
            pids_current: number;
            network_tx_bytes: number;
            network_rx_bytes: number;
            net_gateway_reachable: boolean;
            tcp_active_connections: number;
            tcp_total_connections: number;
            tcp_denied_connections: number;
            udp_active_mappings: number;
            bytes_forwarded: number;
        };
        Usage: {
            sandboxes: components["schemas"]["Allowance"];
            vcpu: components["schemas"]["Allowance"];
            memory_mib: components["schemas"]["Allowance"];
            storage_mib: components["schemas"]["Allowance"];
        };
        Allowance: {
            used: number;
            limit: number | null;
        };
        /**
         * @example {
         *       "sandboxes": 100
         *     }
         */
        Quota: {
            sandboxes?: number | null;
            vcpu?: number | null;
            memory_mib?: number | null;
            storage_mib?: number | null;
        };
        /**
         * @example {
         *       "name": "example",
         *       "size_gib": 1
         *     }
         */
        CreateVolume: {
            size_gib: number;
            name?: string;
        };
        Volume: {
            volume_id: string;
            name: string | null;
            type: string;
            size_gib: number;
            /**
             * @example available
             * @example attached
             */
            state: string;
            sandbox_id: string | null;
            sandbox_ids: string[];
            mount: string | null;
            permissions: string | null;
            in_blob_store: boolean;
            retained: boolean;
            delete_requested: boolean;
            /** Format: date-time */
            created_at: string;
        };
        Volumes: {
            volumes: components["schemas"]["Volume"][];
            next_after: string | null;
        };
        /**
         * @example {
         *       "name": "example"
         *     }
         */
        CreateTemplate: {
            name: string;
            description?: string | null;
            resources?: components["schemas"]["Resources"] | null;
            default_auto_lifecycle?: components["schemas"]["AutoLifecycle"] | null;
            network_policy?: components["schemas"]["NetworkPolicy"] | null;
        };
        /**
         * @example {
         *       "description": "An example"
         *     }
         */
        UpdateTemplate: {
            description?: string | null;
            resources?: components["schemas"]["Resources"] | null;
            default_auto_lifecycle?: components["schemas"]["AutoLifecycle"] | null;
            network_policy?: components["schemas"]["NetworkPolicy"] | null;
        };
        Template: {
            name: string;
            description: string;
            system: boolean;
            variants: components["schemas"]["Release"][];
            network_policy: components["schemas"]["NetworkPolicy"] | null;
            resources: components["schemas"]["Resources"];
            /** Format: date-time */
            created_at: string;
            /** Format: date-time */
            updated_at: string;
        };
        Release: {
            /** @description Null for a system template's. */
            id: string | null;
            template_name: string;
            reference: string;
            content_hash: string;
            tags: string[];
            runtime: string;
            arch: string;
            source: string | null;
            artifact_size_bytes: number;
            resources: components["schemas"]["Resources"];
            user: string;
            entrypoint: string[];
            cmd: string[];
            has_base_snapshot: boolean;
            base_snapshot_size_bytes: number | null;
            snapshots: Record<string, unknown>[];
            warm_pools: {
                id: string;
                vcpu: number;
                memory_mib: number;
                target_ready_slots: number;
                enabled: boolean;
            }[];
            /** Format: date-time */
            built_at: string;
            /** Format: date-time */
            created_at: string;
        };
        /**
         * @example {
         *       "tag": "stable"
         *     }
         */
        TagRelease: {
            tag: string;
            expected_current_release_id?: string;
        };
        /**
         * @example {
         *       "dockerfile": "FROM template://seed\nENV GREETING=hello\n"
         *     }
         */
        CreateBuild: {
            /** @description An image. Give exactly one of import, dockerfile and recipe. */
            import?: string;
            dockerfile?: string;
            recipe?: components["schemas"]["Recipe"];
            context_sha256?: string;
            build_args?: components["schemas"]["Environment"];
            target?: string;
            login?: {
                username: string;
                password: string;
                registry?: string;
            };
            /** @description A login for each of several registries. */
            logins?: {
                username: string;
                password: string;
                registry: string;
            }[];
            /** @description The values for a Dockerfile's secret mounts, by id. */
            secrets_base64?: {
                [key: string]: string;
            };
            publish_tags?: string[];
            force?: boolean;
            pull?: boolean;
            start?: boolean;
            resources?: components["schemas"]["Resources"];
            build_resources?: components["schemas"]["Resources"];
            network_policy?: components["schemas"]["NetworkPolicy"];
            client?: unknown;
        };
        Recipe: {
            origin: {
                from_template?: {
                    base: string;
                };
                from_image?: {
                    source: string;
                };
            };
            metadata?: {
                description?: string;
            };
            build_config?: {
                vcpu?: number;
                memory_bytes?: number;
                disk_bytes?: number;
            };
            steps?: components["schemas"]["Step"][];
        };
        Step: {
            display_name?: string;
            env_refs?: string[];
            run?: {
                command: string;
                user?: string;
            };
            env?: {
                vars: components["schemas"]["Environment"];
            };
            copy?: {
                dest: string;
                inline_bytes_base64?: string;
                blob_sha256?: string;
                source_path?: string;
                mode?: string;
            };
            package_install?: {
                /** @enum {string} */
                manager: "apt" | "pip" | "npm" | "npm_global";
                packages: string[];
                extra_args?: string[];
            };
            playwright_install?: {
                browsers?: string[];
            };
            set_runtime?: {
                apps: components["schemas"]["App"][];
            };
            clear_runtime?: Record<string, unknown>;
        };
        App: {
            name: string;
            command: string[];
            user?: string;
            working_directory?: string;
            env?: components["schemas"]["Environment"];
            readiness?: {
                /** @enum {string} */
                type?: "launch" | "exec";
                command?: string[];
            };
            startup_timeout_secs?: number;
            /** @enum {string} */
            startup_policy?: "best-effort" | "required";
        };
        /** @example {} */
        CreateSystemBuild: {
            force?: boolean;
            publish_tags?: "latest"[];
        };
        Build: {
            job_id: string;
            template_name: string;
            /**
             * @example pending
             * @example running
             * @example succeeded
             * @example failed
             */
            state: string;
            /** @description Whether it has failed because it was cancelled. */
            cancelled: boolean;
            content_hash: string | null;
            error: string | null;
            /** Format: date-time */
            created_at: string;
            /** Format: date-time */
            updated_at: string;
        };
        LogLine: {
            /** Format: date-time */
            time: string;
            text: string;
        };
        BuildLog: {
            lines: components["schemas"]["LogLine"][];
            next_offset: number;
            build: components["schemas"]["Build"];
        };
        Upload: {
            present: boolean;
        };
        /**
         * @example {
         *       "email": "root@local",
         *       "password": "${PASSWORD}"
         *     }
         */
        Login: {
            email: string;
            password: string;
        };
        LoggedIn: {
            token: string;
            user: components["schemas"]["User"];
            org: components["schemas"]["Org"];
        };
        LoginConfig: {
            /** @description Whether any user has a password. */
            password_login_enabled: boolean;
            data_plane_url: string;
        };
        Me: {
            user: components["schemas"]["User"];
            org: components["schemas"]["Org"];
            substrate: string;
        };
        Cluster: {
            id: string;
            name: string;
            managing_org_id: string;
            /** Format: date-time */
            created_at: string;
            /** Format: date-time */
            updated_at: string;
        };
        /**
         * @example {
         *       "name": "Example"
         *     }
         */
        CreateOrg: {
            name: string;
            slug?: string;
        };
        /**
         * @example {
         *       "name": "Renamed example"
         *     }
         */
        UpdateOrg: {
            name: string;
        };
        Org: {
            id: string;
            name: string;
            slug: string;
            parent_id: string | null;
            theme_primary: string | null;
            theme_secondary: string | null;
            logo_url: string | null;
            byok_enabled: boolean;
            snapshot_base_object_storage_uri: string | null;
            /** Format: date-time */
            created_at: string;
            /** Format: date-time */
            updated_at: string;
        };
        /**
         * @example {
         *       "email": "user@example.com",
         *       "password": "${PASSWORD}"
         *     }
         */
        CreateUser: {
            email: string;
            /** @description At least 8 bytes. */
            password: string;
            display_name?: string;
            /** @enum {string} */
            role?: "member" | "organization_admin";
        };
        /**
         * @example {
         *       "display_name": "Example"
         *     }
         */
        UpdateUser: {
            display_name?: string;
            /** @description A new one ends the user's logins. */
            password?: string;
        };
        /**
         * @example {
         *       "role": "member"
         *     }
         */
        SetRole: {
            /** @enum {string} */
            role: "member" | "organization_admin";
        };
        User: {
            id: string;
            email: string;
            display_name: string;
            org_id: string;
            /**
             * @example member
             * @example organization_admin
             */
            role: string;
            /** Format: date-time */
            created_at: string;
            /** Format: date-time */
            updated_at: string;
        };
        /**
         * @example {
         *       "name": "example",
         *       "allowed_surfaces": [
         *         "native",
         *         "ecw"
         *       ],
         *       "user_id": "${USER_ID}"
         *     }
         */
        CreateApiKey: {
            name: string;
            /** @description ecw is E2B's API. */
            allowed_surfaces: ("native" | "ecw")[];
            /** @description Whom it acts as, by default the caller. */
            user_id?: string;
        };
        ApiKey: {
            id: string;
            org_id: string;
            name: string;
            created_by: string;
            created_by_email: string;
            allowed_surfaces: string[];
            /** @description Whether this request was made with it. */
            current: boolean;
            /** Format: date-time */
            last_used_at: string | null;
            /** Format: date-time */
            revoked_at: string | null;
            /** Format: date-time */
            created_at: string;
            /** Format: date-time */
            updated_at: string;
        };
        IssuedKey: {
            api_key: components["schemas"]["ApiKey"];
            secret: string;
        };
        AuditEvent: {
            id: string;
            /** Format: date-time */
            created_at: string;
            actor_id: string;
            /** @description Empty, like actor_id, for a failed sign-in that named no account. */
            actor_email: string;
            api_key_name: string | null;
            api_key_id: string | null;
            /** @description The route's operationId. */
            action: string;
            method: string;
            path: string;
            /** @description Null while it is under way, or if it was cut off. */
            status: number | null;
            request_id: string;
            address: string;
            detail: Record<string, unknown>;
        };
        Route: {
            /**
             * @example native
             * @example admin
             * @example auth
             * @example ecw
             */
            api: string;
            /**
             * @example account
             * @example attachment
             * @example signature
             * @example none
             */
            guard: string;
            method: string;
            path: string;
        };
        RuntimeEnvironment: {
            runtime: string;
            node_ids: string[];
        };
        /**
         * @example {
         *       "destination": {
         *         "domain": "blocked.example.com"
         *       }
         *     }
         */
        CreateFirewallRule: {
            destination: components["schemas"]["Destination"];
            /** @description By default it holds for all. */
            org_id?: string;
            description?: string;
        };
        FirewallRule: {
            id: string;
            org_id: string | null;
            destination: components["schemas"]["Destination"];
            description: string;
            /** Format: date-time */
            created_at: string;
        };
        Node: {
            id: string;
            name: string;
            address: string;
            role: string;
            /**
             * @example ready
             * @example lost
             * @example terminated
             */
            state: string;
            cordoned: boolean;
            /**
             * @example none
             * @example draining
             * @example drained
             */
            drain_phase: string;
            runtime: string;
            memory_mib: number;
            free_mib: number;
            committed_mib: number;
            disk_free_mib?: number;
            sandboxes: number;
            /** Format: date-time */
            last_heartbeat_at: string | null;
        };
        /** @example {} */
        NodeAction: {
            /** @description Terminate a node that still has sandboxes. */
            forced?: boolean;
        };
        JoinToken: {
            token: string;
        };
        Capacity: {
            memory_mib: number;
            free_mib: number;
            committed_mib: number;
            overcommit: number;
            disk_free_mib: number;
            /** @description The starts and wakes that wait for memory. */
            waiting: number;
            spare_engines: number;
        };
        /**
         * @example {
         *       "template_name": "seed",
         *       "memory_mib": 768,
         *       "target_ready_slots": 1
         *     }
         */
        PutPool: {
            template_name: string;
            org_id?: string;
            vcpu?: number;
            memory_mib?: number;
            disk_mib?: number;
            refill_per_tick?: number;
            max_warming_slots?: number;
            enabled?: boolean;
            content_hash?: string;
            target_ready_slots: number;
        };
        Pool: {
            id: string;
            org_id: string;
            template_name: string;
            vcpu: number;
            memory_mib: number;
            disk_mib: number;
            refill_per_tick: number;
            max_warming_slots: number;
            enabled: boolean;
            /** Format: date-time */
            created_at: string;
            /** Format: date-time */
            updated_at: string;
            content_hash: string;
            /** @description The tags of its release. With none, it serves only creates that give the digest. */
            tags: string[];
            template_release_id: string | null;
            target_ready_slots: number;
            namespace: string | null;
            encryptable: boolean;
            /**
             * @example manual
             * @example autoscaler
             */
            managed_by: string;
            warming_slots: number;
            ready_slots: number;
            claimed_slots: number;
            /** @description Why it is not being filled. */
            problem: string | null;
        };
        /**
         * @example {
         *       "template_name": "seed",
         *       "min_ready_slots": 1,
         *       "max_ready_slots": 10
         *     }
         */
        PutPoolPolicy: {
            template_name: string;
            org_id?: string;
            vcpu?: number;
            memory_mib?: number;
            disk_mib?: number;
            refill_per_tick?: number;
            max_warming_slots?: number;
            enabled?: boolean;
            min_ready_slots: number;
            max_ready_slots: number;
            retain_releases?: number;
        };
        PoolPolicy: {
            id: string;
            org_id: string;
            template_name: string;
            vcpu: number;
            memory_mib: number;
            disk_mib: number;
            refill_per_tick: number;
            max_warming_slots: number;
            enabled: boolean;
            /** Format: date-time */
            created_at: string;
            /** Format: date-time */
            updated_at: string;
            min_ready_slots: number;
            max_ready_slots: number;
            retain_releases: number;
        };
        /**
         * @example {
         *       "target_count": 1
         *     }
         */
        PutTemplatePool: {
            target_count: number;
            /** @enum {string} */
            boot_mode?: "snapshot" | "cold";
        };
        TemplatePool: {
            target_count: number;
            ready_count: number;
            pools: components["schemas"]["Pool"][];
        };
        /**
         * @example {
         *       "ensure_base_snapshot": true
         *     }
         */
        UpdateBasePolicy: {
            ensure_base_snapshot?: boolean;
            snapshot_vcpu?: number;
            snapshot_memory_mib?: number;
        };
        BasePolicy: {
            template: string;
            configured: boolean;
            ensure_base_snapshot: boolean;
            snapshot_vcpu: number | null;
            snapshot_memory_mib: number | null;
            /** Format: date-time */
            updated_at: string | null;
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export type operations = Record<string, never>;

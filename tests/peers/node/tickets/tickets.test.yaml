# yaml-language-server: $schema=../../../../mcp-agent-client/src/test_suite/schema.json
version: 1
server: node server.mjs
tests:
  - name: creates a ticket and reads it back
    steps:
      - call: create_ticket
        arguments: {title: Printer}
        capture: {id: $.structuredContent.id}
      - call: get_ticket
        arguments: {id: "{{id}}"}
        expect:
          $.structuredContent: {$contains: {title: Printer, status: open}}
      - read: tickets://ticket/{{id}}
        expect:
          $.contents[0].text | $.title: Printer
      - prompt: triage
        arguments: {id: "{{id}}"}
        expect:
          $.messages[0].content.text: {$contains: "{{id}}"}

  - name: searches without labels
    steps:
      - call: search_tickets
        arguments: {query: login}
        expect:
          $.structuredContent.tickets[*].id: {$list: [TKT-1]}

  - name: counts the comments of no tickets
    steps:
      - call: count_comments
        arguments: {ids: []}
        expect:
          $.structuredContent: {total: 0}

  - name: lists each status
    steps:
      - call: list_tickets
        arguments: {status: open, limit: 2}
        expect:
          $.structuredContent.tickets: {$length: 2}
          $.structuredContent.tickets[*].status: open
      - call: list_tickets
        arguments: {status: in_progress}
      - call: list_tickets
        arguments: {status: closed}

  - name: cannot get an unknown ticket
    steps:
      - call: get_ticket
        arguments: {id: TKT-999}
        error: true
      - read: tickets://ticket/TKT-999
        error: true
        expect:
          $.error.message: {$contains: TKT-999}

  - name: cannot update an unknown ticket
    steps:
      - call: update_status
        arguments: {id: TKT-999, status: closed}
        error: true

  - name: suggests a ticket without assigning it
    steps:
      - read: tickets://board
        capture:
          board: $.contents[0].text | $
      - call: next_ticket
        arguments: {user: ana}
      - read: tickets://board
        expect:
          $.contents[0].text | $: "{{board}}"

  - name: explains an invalid date
    steps:
      - call: sla_report
        arguments: {since: last week}
        error: true
        expect:
          $.content[0].text: {$not: {$matches: '://|\n\s+at '}, $contains: ISO date}

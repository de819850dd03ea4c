tests:
  - name: answers an input request of a task
    steps:
      - call: confirm
        elicitation:
          - action: accept
            content: {confirm: true}
        expect:
          $.content[0].text: accept

base:
  '*':
    - system
    - accounts
    - web
    - chores

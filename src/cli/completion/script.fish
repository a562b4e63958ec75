# Completion for PROGRAM, which the program itself works out.

function __PROGRAM_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l current (string trim --left --chars "'\"" -- "$typed")
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    set -l lines ($program __complete fish $words[2..] "$current" 2>/dev/null </dev/null)
    switch "$lines[1]"
        case files folders
            # As fish completes a command that it does not know.
            complete --do-complete "__PROGRAM_path $typed"
        case words
            string join \n -- $lines[2..]
    end
end

complete --command PROGRAM --no-files --keep-order --arguments '(__PROGRAM_complete)'

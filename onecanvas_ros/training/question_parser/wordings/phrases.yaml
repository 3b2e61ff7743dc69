# The parts that questions share.

# The speaker and the robot are one.
me: <me|me|me|me|you|you|us|the robot|the robot|yourself|myself|the camera|u>
my: <my|my|my|my|your|your|our|the robot 's>
i: <i|i|i|you|you|you|we|the robot|u>
i_am: <i am|i am|i 'm|i 'm|you are|you 're|we are|we 're|the robot is|im>
am_i: <am i|am i|am i|are you|are you|are we|is the robot>
do_i: <do i|do you|do we|does the robot>
here: <here|here|here|where $i <stand|sit>|where $i_am <|standing|now|right now>|$my <|current|present> <position|location|spot>|this <spot|position|point>>
from_me: <||||from $me|from $me|from $me|from $here>
is: <is|is|is|is|is|is|'s|are>
far: <far|far|far|far|far|distant|remote>
closest: <closest|nearest>
span: |
  9* distance
  <straight-line|horizontal|floor|shortest|direct|approximate|exact|minimum|current|straight line|rough|euclidean|ground|estimated> distance
  3* <gap|gap|range|separation|spacing|clearance|space|dist>
tell: |
  4* <tell me|tell me|tell us|let me know|say>
  3* <can|could|would|will> you <|please> <tell me|say|let me know|work out|figure out|estimate|check|measure|find out>
  2* <do you know|any idea|do you happen to know|any clue|would you know|have you any idea|got any idea>
  2* <i want to know|i 'd like to know|i need to know|i wonder|i was wondering|i 'm curious|i would like to know|just wondering|i 'd love to know>
  2* <work out|figure out|find out|estimate|check|measure|determine|report|calculate|state|show me|guess|indicate>
what_is: |
  6* <what is|what is|what 's|what 's|whats>
  3* <give me|tell me|give|report|state|provide|return|get me|get|show me|let me know|let me have|read out>
  2* <measure|estimate|calculate|compute|find|determine|work out|check|gauge|figure out|look up>
  <can|could|would> you <|please> <give me|tell me|measure|estimate|find|get|work out>
  <i need|i want|i 'd like|i need to know|i want to know|do you know|can i <get|have>|may i have|what would you say is|what would be|how much is>

# Things
T: "{thing $the}"
A: "{anchor $the}"
T0: "{thing <$the|$name|$name>}"
A0: "{anchor <$the|$name|$name>}"
T_plain: "{thing $plain}"
A_plain: "{anchor $plain}"
Ts: |
  30* {thing $names}
  {thing $name}
  {thing <different|separate|individual|distinct> $names}
  {thing $bad_adjective $names}
  {thing $names $bad_after}
a_T: |
  20* {thing <a|a|a|an|any|some|> $name}
  7* {thing <any|any|some|> $names}
  {thing <any kind of|some sort of|a single|any sort of> $name}
  {thing <[no another]|[no no]|[no a second]|[no any other]|[no more than one]|[no only one]|[no not a]> $name}
  {thing <[no $number]|[no no]|[no enough]|[no several]|[no at least $number]|[no more]|[no many]|[no other]|[no exactly $number]> $names}
  {thing a $name $bad_after}
article: <the|the|the|the|the|the|the|the|the|the|the|the|the|the|that|this|my|our|your|a|>
plain: |
  40* $article $name
  3* <the|the|my|those|these> $names
  2* <||the object|this|the thing at|the point> [name MARK]
  $bad_thing
the: |
  76* $plain
  12* $article $name <|||||that is|that 's|which is|standing|sitting|located> $qualifier
  3* the $pick $name
  the [nearest $closest] $name to <$me|$landmark>
  the $name <|that is> <[nearest $closest] to|[farthest <farthest|furthest>] from> <$me|$landmark>
  $article $name <[room in this room]|[room in the room]|over there|$i <saw|can see>|$i_am [side facing]>
  4* $article $name $bad_after
pick: <[nearest nearest]|[nearest closest]|[nearest nearest]|[nearest closest]|[farthest farthest]|[farthest furthest]|most [farthest distant]>
landmark: |
  30* {+ $plain}
  3* {+ the [nearest $closest] $name}
  {+ $article $name $bad_after}
deep_landmark: |
  9* $landmark
  6* {+ $article $name <|||that is|that 's> $side}
  {+ the $name} [no $landmark_qualifier]
qualifier: |
  5* $side
  4* $relation $landmark
  3* $relation $deep_landmark
  2* $landmark_side
  $within
landmark_qualifier: <$relation the $name|$relation the $name|to the <left|right> of the $name|behind the $name>
side: |
  6* <on|to|on|to|at|off to|over on|over to> <$my|$my|$my|the> [side <left|right>] <||||side|hand side>
  <on|to> <$my|the> [side <left-hand|right-hand>] side
  <|to the|on the|just> [side <left|right>] of $me
  <<to|on> $my <immediate|direct>|<directly|immediately> <to|on> <$my|the>> [side <left|right>]
  3* $straight <in [side front] of $me|in [side front] of $me|[side ahead] of $me|[side ahead]|in [side front]|up [side ahead]|[side before] $me|to $my [side front]|[side infront] of $me>
  3* $straight <[side behind] $me|[side behind] $me|[side behind] $me|[side behind]|at $my [side back]|to $my [side rear]|in [side back] of $me|[side behind] $my back|to the [side rear]>
  <on|to|at> <$my|the> [side $quadrant]
  <[side ahead]|[side behind] $me|in [side front] of $me> <and to the|on the|to the> [side <left|right>]
straight: <||||||directly|right|straight|just|immediately|dead>
quadrant: <front|back|rear|front|back> <left|right>
relation: |
  5* <[near by]|[near near]|[near next] to|[near beside]|[near close] to|[near by]|[near near]|[near next] to|[near at]|[near around]|[near alongside]|[near adjacent] to|right [near next] to|[near near] to|right [near by]|over [near by]>
  4* <[on on]|[on on]|[on on]|[on on] top of|[on atop]|[on upon]|resting [on on]>
  2* <[under under]|[under under]|[under below]|[under beneath]|[under underneath]>
  <[above above]|[above over]|[above above]|directly [above above]>
landmark_side: |
  4* <to the|on the|just|> [side <left|right>] <of|of|side of> <$landmark|$landmark|$deep_landmark>
  3* <in [side front] of|[side behind]|right [side behind]> <$landmark|$landmark|$deep_landmark>
  <to|on> {+ the $name} 's [side <left|right>]
within: |
  5* <within|within|within|less than|closer than|no more than|at most|under|inside|no farther than|up to> [within $length] <||of $me|of $me|from $me|away|of $here>
  2* <within|within|less than> [within $length] <of|of|from> $landmark
  <within|in|inside> a <[within $length] radius|radius of [within $length]|[within $length] range> <|of $me|around $me>
length: |
  6* $number $unit_word
  <a|one|half a> <meter|metre|foot|yard>
  <0.5|1.5|2.5|1.2|0.75|3.5|50|80|100|150|200|30|1,5> $unit_word
  <one and a half|two and a half|twenty five> $unit_word
number: <1|2|2|3|3|4|5|6|10|12|20|two|two|three|three|four|five|six|ten|eight>
nearby: <[near near] $me|[near nearby]|[near next] to $me|[near close] to $me|[near beside] $me|[near close] by|[near near] here>
R: |
  8* {thing [room in <this|this|the> room]}
  4* {thing [room <in here|here>]}
  2* {thing [room <in|inside|within> <this|the|my|our|your|the current|the whole|the entire> <room|room|space|area|place>]}
  {thing [room in the room $i_am in]}
  {thing [room in room]}
  2* $bad_place
Q: |
  12* {thing $qualifier}
  {thing $nearby}
  {thing $side $within_me}
  {thing $within_me $side}
  {thing $side} $R
  $R {thing $side}
  2* $bad_after
within_me: within [within $length]
Q_flat: |
  6* {thing $side}
  4* {thing $relation $landmark}
  3* {thing $landmark_side}
  {thing <$within|$within|$nearby>}
Q_side: "{thing $side}"
Q_front_landmark: "{thing <$relation $landmark|$landmark_side>}"
Q_front: <$R|$R|$Q_side|$Q_side|$Q_front_landmark|{thing $within}>
Q_what: |
  10* {thing $side}
  5* {thing $relation $deep_landmark}
  2* {thing $landmark_side}
  {thing <$nearby|$within|$side $within_me>}
  2* {thing <$side|$side|$relation $landmark>} $bad_clause
  $bad_place
T_or: |
  9* $T or $T
  2* {thing $name} or {thing $name}
  2* $T_plain , $T_plain <,|> or $T_plain
  {thing $name} , {thing $name} , <|{thing $name} ,> or {thing $name}
  $T_plain , $T_plain , $T_plain <,|> or $T_plain
  $T_plain or $T_plain or $T_plain
T_and: |
  5* $T and $T
  {thing $name} and {thing $name}
  3* $T_plain , $T_plain <|, $T_plain> <,|> <and|and|or> $T_plain
T_bare_list: "{thing $name} , {thing $name} <|, {thing $name}|, {thing $name} , {thing $name}|, {thing $name} , {thing $name}>"
T_versus: <$T_or|$T_or|$T_or|$T0 <vs|vs .|versus|/|or> $T0>
T_intro: |
  5* <i need|i want|i 'm looking for|i am looking for|i 'm after|i 'm trying to find|i need to get to|i want to <use|reach|find|move|go to|check>|i have to <fetch|clean|reach|get|pick up>|i 'm heading for|we need|i can't find|i lost|i 've misplaced|i 'm interested in|i 'm thinking of <buying|moving|replacing>|i 'm curious about|someone asked about|i 'd like to get to|i 'm searching for|we 're going to need> $T <.|.|.|,|-|;>
  2* <about|regarding|as for|concerning|consider|look at|take|think of|speaking of|see|you know|remember|find|locate|take a look at|do you see|can you see|picture|check> $T <.|,|:|-|?>
  2* $T <,|-|:|.|?>
  <there is|there 's> {thing a $name} <|somewhere|around here|$Q_side> <.|,>
  6* <i want to|i need to|i have to|i 've got to|i 'd like to|i 'm going to|i 'm about to|we should|we plan to|i must|let 's|time to|i was told to|i 'm supposed to|$person wants to|$person asked me to|i 'm trying to> $errand $T <|||next|soon|now|first> <.|.|.|,|-|, so>
  3* <$person|my neighbour|a customer|a visitor|the client|my friend|the cleaner|he|she|they> <wants|needs|asked about|asked for|is looking for|is asking about|mentioned|is after|can't find|lost> $T <.|.|,|->
  2* <we bought|we have|we 've got|i ordered|i like|i love|i noticed|i left|i put down|i dropped|i forgot about|i keep losing|i 'm worried about|i was thinking about|i have a question about|this is about|my target is|next stop is|the goal is|our destination is> $T <||somewhere> <.|.|,|->
  2* $T_plain <is gone|are gone|is missing|has vanished|went missing|is what i need|is my target|is next on my list|needs <cleaning|moving|a cover|fixing>|looks <nice|comfy|useful|interesting>|caught my eye|has to go|interests me> <.|.|,|->
errand: <water|dust|wipe|clean|empty|fill|fix|paint|move|pack|wrap|ship|sell|replace|inspect|photograph|charge|unplug|switch on|open|load|feed|grab|collect|pick up|put away|return|borrow|use|visit|walk over to|drive to|get to|head for|sit on|look at|order a cover for|make room for|check on|deliver this to|plug in|test|measure>
T_pair_intro: <i need|i can use|i could go to|we have|there 's|consider|compare|take|i see|look at|think about|i have to visit|i 'm choosing between|the options are|two things :> <$T_and|$T_or> <.|.|,|:|-|;>

# Offered directions
options: |
  5* <on|to|on|to|at|towards|toward> <$my|$my|the> $bare_options <|||side>
  5* $bare_options <||||of $me>
  3* $left_right or $left_right
  3* $front_back or $front_back
  3* $front_back , $front_back , $left_right <,|> or $left_right
  2* $left_right , $left_right , $front_back <,|> or $front_back
  $any_option , $any_option <|, $any_option> <,|> or $any_option
  $front_back <,|or> $front_back <,|or> <on|to> <$my|the> [option left] or [option right]
  $long_quadrant , $long_quadrant , $long_quadrant <,|> or $long_quadrant
any_option: <$left_right|$front_back>
left_right: |
  5* <on|to|on|to|at|off to> <$my|$my|the> [option <left|right>] <|||||side|hand side|of $me>
  [option <left|right>] <|of $me>
  <on|to> <$my|the> [option <left-hand|right-hand>] side
front_back: <in [option front] of $me|in [option front]|[option ahead]|[option ahead] of $me|straight [option ahead]|[option behind]|[option behind] $me|[option behind] $me|[option behind]|at $my [option back]|to the [option rear]|to the [option front]|in [option back]>
long_quadrant: <[option ahead]|[option behind]|in [option front]> <and to the|to the|on the|and> [option+ <left|right>]
bare_options: |
  5* <[option left] <or|or|or|/|or the|or to the> [option right]|[option right] <or|or|/|or the> [option left]>
  2* <$front <or|or|/> $back|$back or $front>
  3* $front , $back , [option left] <,|> <or|or|> [option right]
  3* [option left] , [option right] , $front <,|> <or|or|> $back
  3* $option , $option , $option <,|> <or|or|and|> $option
  2* $option , $option <,|> or $option
  $option / $option / $option / $option
  $option or $option or $option <|or $option>
  3* $corner , $corner , $corner <,|> or $corner
  $corner or $corner
  [option $quadrant] , [option $quadrant] , [option $quadrant] <,|> or [option $quadrant]
  " $option " , " $option " <|, " $option "> or " $option "
front: <[option front]|[option front]|[option ahead]|in [option front]|[option <forward|forwards>]>
back: <[option behind]|[option behind]|[option back]|[option back]|[option rear]|[option <backward|backwards|astern>]>
option: <$front|$back|[option left]|[option right]>
corner: "[option <front-left|front-right|back-left|back-right|left-front|right-front|left-back|right-back|rear-left|rear-right|ahead-left|behind-right>]"

# An imagined pose
pose: |
  6* $suppose $standing <and|and|,|> $facing
  2* $suppose $standing
  2* $suppose $facing
  $suppose $facing <while|and|from a spot> $standing
  3* <if|when|suppose|say|assuming> $i <stand|stood|sit|were|were standing|wait|park> $beside {standing $the} <|and <face|faced|look at|look toward|turn to face|turn towards> {facing $the}|, $facing|and face {facing $the}>
  <if|when> $i <face|faced|look at|turn to face|turn towards> {facing $the}
  2* <$standing|$standing <,|and|> $facing|$facing>
  <stand|imagine standing|picture yourself|put yourself|imagine yourself> $beside {standing $the} <and face|facing|, looking at|and look at> {facing $the}
  <from|from beside|starting at> {standing $the} <,|> $facing
  $suppose $standing . $i_am $facing
pose_after: <if|when|assuming|supposing|given that> <$i_am $standing <|and $facing|$facing>|$i_am $facing|$i stand $beside {standing $the} <|and face {facing $the}|$facing>|$i face {facing $the}>
suppose: <if|if|||||suppose|imagine|say|assume|assuming|pretend|when|let 's say|supposing|imagine that> $i_am
standing: <standing|standing|standing|sitting|seated|positioned|located|parked|stood|> <$beside|$beside|$beside|$beside|on> {standing $the}
beside: <by|by|at|at|next to|beside|near|right by>
facing: <facing|facing|facing|facing|looking at|looking towards|looking toward|turned towards|pointed at|facing towards|oriented toward|looking straight at> {facing $the}

# Units
unit_word: <meters|meters|metres|metres|m|m|centimeters|centimetres|cm|cm|millimeters|millimetres|mm|feet|feet|ft|inches|inches|yards|meter|metre|cms>
unit: "[unit $unit_word]"
unit_words: $unit
many_units: <|||roughly|about> how $many_units_bare
many_units_bare: many $unit
unit_before: |
  22*
  <in|in|measured in|answering in|using|answer in|give it in> $unit <,|,|:|.>
unit_after: |
  22*
  9* <,|> in $unit
  2* ( <in|> $unit )
  2* <,|> <measured in|expressed in|using|given in|rounded to whole|in whole|in units of|converted to|counted in> $unit
  <,|> $unit
  <,|> to the nearest [unit <centimeter|centimetre|cm|meter|metre|inch|foot|millimetre>]
  <,|> [no in <steps|paces|degrees|seconds|minutes|pixels|square $unit_word|cubic $unit_word|tiles|percent|car lengths|body lengths|light years|kilograms|hands|strides>]
unit_sentence: |
  24*
  2* <answer|reply|respond|give it|give the answer|report it|express it|i want it|i need it|give me the figure|state it|put it|answer with a number|just the number|give the result> in $unit <|please|only> <.|>
  <|in|use|units :|unit :> $unit <|please|, please|only|will do|would be best> <.|>
  <just the number|number only|answer with a number|a rough figure is fine|one decimal place|round to two decimals|give a single number|digits only|no units|a ballpark will do|be precise|best guess is fine|numbers only|use metric|to one decimal> <|please> <.|>

# Words that change nothing
end: <?|?|?|?|.|>
lead: |
  40*
  4* <please|please ,|hey ,|hi ,|hello ,|ok ,|okay|so|so ,|and|now ,|well ,|um ,|hmm ,|right ,|alright ,|excuse me ,|sorry ,|robot ,|hey robot ,|hi there !|good morning .|yo|kindly|also ,|next ,|btw|by the way ,|pls|hey buddy ,|listen ,|oh ,|actually ,|do me a <favour|favor> and|be a dear and|go on ,|go ahead and|try to|then|first ,|finally ,>
  2* <quick question|question|one more thing|just curious|out of curiosity|quick one|q|just checking|for the record|one question|help me out|i have a question|just to check|real quick|sanity check|a simple one|next question|if you don't mind|when you get a chance|sorry to bother you|before we go on|quick check|tell me|tell me this|i forget|remind me|be honest|query> <,|:|.|->
  2* <based on what $i have seen|from what $i <saw|have seen|can tell|remember>|according to $my <map|memory|sensors|camera>|as far as $i <know|can tell>|going by $my <map|scan|measurements>|using $my <camera|depth sensor|sensors>|look around|have a look around|take a look|think back|from memory|looking around|in your estimation|at a guess|to the best of your knowledge|judging by eye|as things stand|check your map|scan the surroundings|thinking of everything $i have seen> <,|,|.|:|and>
  2* <roughly|approximately|about|exactly|right now|currently|at the moment|just|briefly|quickly|roughly speaking|at present|more or less> <,|>
  2* $format <.|:|,|->
  2* $reason <.|.|,|-|, so>
  <can|could|would> you <|please> tell me <|,|:>
trail: |
  40*
  4* <please|thanks|thank you|thanks !|cheers|pls|thx|thanks a lot .|much appreciated .|if you can|if possible|, robot|for me|mate|many thanks|if you would|if you know|do you know ?|any idea ?|can you tell ?|let me know .|i wonder .|just curious .|would you say ?|do you think ?|do you reckon ?|again ?>
  3* $format <|please> <.|>
  ( $format )
  2* <roughly|approximately|exactly|right now|now|currently|at the moment|more or less|give or take|or so|ballpark|at present> <?|>
  $reason .
format: |
  <answer|reply|respond> <with|in|using> <one word|a single word|a word|a single word or phrase|a short phrase|a few words|one short sentence|plain english>
  <one word|one word only|single word|short answer|keep it short|be brief|keep it brief|no explanation|just the answer|be concise|answer briefly|don't explain|no need to explain|in one word|in a word|one-word answer|nothing else|give only the answer>
  <answer with the option 's letter from the given choices directly|answer with the letter|give the letter only|pick one|choose one|select the correct option|pick the right answer|choose the best answer|options :|choices :>
reason: |
  <i 'm|i am|we 're|we are> <taking inventory|doing a stock check|planning the layout|tidying up|rearranging the furniture|in a hurry|new here|a bit lost|making a list|writing a report|moving house|testing you|doing an audit|expecting guests|redecorating|not sure|curious|drawing a floor plan|tired|thirsty>
  <my battery is low|i need it for a report|it 's for the inventory|this is important|i can't see well|i forgot my tape measure|guests are coming|the movers want to know|my boss is asking|i don't have a ruler|it 's urgent|no rush|time to tidy up|we have a meeting soon>
  i <want|need|would like> to <sit down|take a break|plan ahead|order a cover|buy a new one|get some rest|make a note|be sure|double-check>
distance_before: |
  16*
  $convention ,
distance_after: |
  12*
  <,|,|> $convention
  ( $convention )
convention: |
  4* <|measured|measuring|going> <along the floor|in a straight line|on the floor plane|along the ground|horizontally|across the floor|as the crow flies|in a direct line|at floor level>
  3* <|measured|measuring> <to|from|at|using|by> <its|the|their> <closest|nearest> <point|points|edge|edges|part|side|surface>
  <measuring from the closest point of each object|edge to edge|closest point|nearest edges|at their closest|at its nearest|straight line|closest point to closest point|ignoring height|ignoring obstacles|by straight-line distance|in terms of distance|distance-wise|at the narrowest|line of sight>
  2* <from $here|from $here|without moving|as $i stand>
  [no <centre to centre|center to center|to its centre|to its far end|vertically|walking around the furniture|along the walls|by the shortest walkable path|avoiding obstacles|at the farthest point|via the $name|going around the $name|including the $name|diagonally|following the corridor|on foot around the $name|from their centers>]
view_before: |
  12*
  $view ,
view_after: |
  16*
  <,|> $view
view: |
  from <$my|$my|the camera 's> <|current> <point of view|perspective|viewpoint|position|vantage point|standpoint|view>
  <taking $my heading as <front|forward>|with $my heading as the reference|from $here|as seen from $here|relative to $me|as $i see it|seen from $here|relative to $my <|current> heading|the way $i_am facing|given the way $i_am facing|in $my frame|with respect to $me|as $i stand now|without moving|from $my current pose|facing as $i_am>
direction_note: <|||||||||||||||||||just name the side .|one direction only .|$definition>
choice_note: <||||||||||||just name it .|name one .|answer with its name .|just the name .>
count_note: <||||||||||just the number .|give a number .|answer with a number .|digits only .|a number please .|reply with an integer .|number only|count them .|count them all .|answer with a single digit .>
exists_note: <||||||||yes or no ?|yes / no|answer yes or no .|( yes / no )|just say yes or no .|y / n|a simple yes or no will do .|true or false ?|reply with yes or no>
what_note: <||||||||||||name it .|just name the object .|name one thing .|one object only .|give its name .>
